#include "client/flow/waveform_file.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/formats/csv.h"

namespace hetd::flow {
namespace {

constexpr int64_t kMaxNumbers = 200'000;
constexpr size_t kSamples = 4096;  // For a table whose times are uneven.

struct Curve {
  std::vector<double> times, flows;
};

// The words of a heading, in which "/" stands alone and "m^3" and "m³" are "m3".
std::vector<std::string> WordsOf(absl::string_view heading) {
  const std::string text = absl::StrReplaceAll(absl::AsciiStrToLower(heading), {{"^", ""},
                                                                                {"**", ""},
                                                                                {"³", "3"},
                                                                                {"µ", "u"},
                                                                                {"μ", "u"},
                                                                                {"/", " / "},
                                                                                {"_per_", " / "},
                                                                                {" per ", " / "}});
  return absl::StrSplit(text, absl::ByAnyChar(" _()[]{},.:*"), absl::SkipEmpty());
}

std::optional<double> SecondsIn(absl::string_view word) {
  if (word == "s" || word == "sec" || word == "second" || word == "seconds") return 1;
  if (word == "ms" || word == "msec" || word == "milliseconds") return 1e-3;
  return word == "min" || word == "minute" ? std::optional(60.0) : std::nullopt;
}

double UnitOfTime(absl::string_view heading) {
  const std::vector<std::string> words = WordsOf(heading);
  return words.empty() ? 1 : SecondsIn(words.back()).value_or(1);
}

// None if it names no unit.
absl::StatusOr<std::optional<double>> UnitOfFlow(absl::string_view heading) {
  constexpr std::pair<const char*, double> kVolumes[] = {{"m3", 1},     {"l", 1e-3},  {"ml", 1e-6},
                                                         {"cm3", 1e-6}, {"cc", 1e-6}, {"ul", 1e-9},
                                                         {"mm3", 1e-9}};
  const std::vector<std::string> words = WordsOf(heading);
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto* const volume =
        std::ranges::find_if(kVolumes, [&](auto& known) { return *word == known.first; });
    if (volume == std::end(kVolumes)) continue;
    const std::optional<double> seconds =
        SecondsIn(absl::StripSuffix(absl::StripSuffix(words.back(), "-1"), "⁻¹"));
    if (seconds) return volume->second / *seconds;
  }
  if (std::ranges::count(words, "/") == 0) return std::nullopt;
  return absl::InvalidArgumentError(absl::StrFormat(
      "the heading %s names no unit of flow that is known, such as m^3/s, mL/s or L/min",
      formats::Quote(heading)));
}

// The one column that has any of these words in its heading, if there is just one.
std::optional<int64_t> ColumnNamed(const formats::Table& table,
                                   const std::vector<std::string>& names) {
  const auto is_named = [&](const std::string& heading) {
    const std::vector<std::string> words = WordsOf(heading);
    return std::ranges::find_first_of(words, names) != words.end();
  };
  if (std::ranges::count_if(table.headings, is_named) != 1) return std::nullopt;
  return std::ranges::find_if(table.headings, is_named) - table.headings.begin();
}

// Those of the time and of the flow.
absl::StatusOr<std::pair<int64_t, int64_t>> ChooseColumns(const formats::Table& table) {
  const std::optional<int64_t> time = ColumnNamed(table, {"time", "t"});
  const std::optional<int64_t> flow = ColumnNamed(table, {"flow", "flowrate", "inflow", "q"});
  if (time && flow && time != flow) return std::pair(*time, *flow);
  if (table.columns == 2) return time == 1 ? std::pair(1, 0) : std::pair(0, 1);
  return absl::InvalidArgumentError(absl::StrFormat(
      "a waveform has two columns, of time and flow, unlike %d. Among more, just one must be "
      "headed \"time\" and just one \"flow\"",
      table.columns));
}

absl::StatusOr<Curve> CurveOf(const formats::Table& table, bool is_scaled) {
  const int64_t rows = std::ssize(table.values) / table.columns;
  HETD_ASSIGN_OR_RETURN(const auto columns, ChooseColumns(table));
  const auto [of_time, of_flow] = columns;
  if (rows < 2 || std::ssize(table.values) > kMaxNumbers) {
    return absl::InvalidArgumentError(
        absl::StrFormat("a waveform of %d columns has from 2 to %d rows", table.columns,
                        kMaxNumbers / table.columns));
  }
  const bool has_headings = !table.headings.empty();
  // Only the shape counts if the mean is given.
  const absl::StatusOr<std::optional<double>> flow_unit =
      UnitOfFlow(has_headings && !is_scaled ? table.headings[of_flow] : "");
  HETD_RETURN_IF_ERROR(flow_unit.status());
  const double time_unit = has_headings ? UnitOfTime(table.headings[of_time]) : 1;
  Curve curve;
  for (int64_t row = 0; row < rows; ++row) {
    const double time = table.values[row * table.columns + of_time] * time_unit;
    const double flow = table.values[row * table.columns + of_flow];
    if (!std::isfinite(time + flow))
      return absl::InvalidArgumentError(
          absl::StrFormat("row %d of the numbers is not finite", row + 1));
    if (row > 0 && time <= curve.times.back()) {
      return absl::InvalidArgumentError(
          absl::StrFormat("column %d is the time, which must rise, unlike in row %d of the numbers",
                          of_time + 1, row + 1));
    }
    curve.times.push_back(time);
    curve.flows.push_back(flow * flow_unit->value_or(1));
  }
  return curve;
}

// The last row ends the period if it is back at the first flow. Otherwise the period ends a row
// later. A flow that rests at both ends fits either, and then the rounder period is the one meant.
double PeriodOf(const Curve& curve) {
  const auto& [times, flows] = curve;
  const auto [least, most] = std::ranges::minmax(flows);
  const double closed = times.back() - times[0], open = closed + times.back() - times.end()[-2];
  const double gap = std::abs(flows.back() - flows[0]);
  const double beside =
      std::min(std::abs(flows[1] - flows[0]), std::abs(flows.back() - flows.end()[-2]));
  const auto digits = [](double period) { return absl::StrFormat("%g", period).size(); };
  if (std::max(gap, beside) <= 0.01 * (most - least) && digits(closed) != digits(open))
    return digits(closed) < digits(open) ? closed : open;
  return gap <= std::max(beside / 2, 1e-6 * (most - least)) ? closed : open;
}

// From time 0, which need not be the table's first.
std::vector<double> Resample(Curve curve, double period) {
  auto& [times, flows] = curve;
  const double start = times[0];
  while (times.size() > 1 && times.back() >= start + period * (1 - 1e-9)) {
    times.pop_back();
    flows.pop_back();
  }
  bool is_even = true;
  for (size_t i = 0; i < times.size(); ++i)
    is_even &= std::abs(times[i] / period * static_cast<double>(times.size()) -
                        static_cast<double>(i)) < 0.01;
  if (is_even) return flows;
  times.push_back(start + period);
  flows.push_back(flows[0]);
  std::vector<double> samples(kSamples);
  for (size_t i = 0; i < kSamples; ++i) {
    const double since = period * static_cast<double>(i) / kSamples - start;
    const double time = start + since - period * std::floor(since / period);
    const size_t next = std::upper_bound(times.begin() + 1, times.end() - 1, time) - times.begin();
    samples[i] = std::lerp(flows[next - 1], flows[next],
                           (time - times[next - 1]) / (times[next] - times[next - 1]));
  }
  return samples;
}

absl::Status Apply(const formats::Table& table, Settings& settings) {
  constexpr double kLongestPeriod = 60, kMostFlow = 0.01;  // No heart comes near these.
  const bool is_scaled = settings.vessel.flow_rate || settings.re;
  HETD_ASSIGN_OR_RETURN(const Curve curve, CurveOf(table, is_scaled));
  Inflow inflow = settings.inflow.value_or(Inflow());
  if (inflow.waveform.size() > 1)
    return absl::InvalidArgumentError("the case file has a waveform too");
  if (inflow.period == 0) {
    inflow.period = PeriodOf(curve);
    if (inflow.period > kLongestPeriod) {
      return absl::InvalidArgumentError(
          absl::StrFormat("its period would be %g s. If the times are milliseconds, head their "
                          "column \"time (ms)\"; "
                          "otherwise give the period in the case file's [inflow]",
                          inflow.period));
    }
  }
  inflow.waveform = Resample(curve, inflow.period);
  const auto [least, most] = std::ranges::minmax(inflow.waveform);
  const double peak = std::max(most, -least);
  const double mean = std::reduce(inflow.waveform.begin(), inflow.waveform.end()) /
                      static_cast<double>(inflow.waveform.size());
  const bool has_mean = std::abs(mean) > 0.01 * peak;
  if (peak == 0) return absl::InvalidArgumentError("every flow is 0");
  if (is_scaled && !has_mean)
    return absl::InvalidArgumentError("its mean is 0, so --flow-rate or --re cannot scale it");
  if (!is_scaled && has_mean && mean < 0) {
    return absl::InvalidArgumentError(
        "its mean flow is negative, and an inflow is positive; change the signs, or give the mean "
        "with --flow-rate");
  }
  if (!is_scaled && peak > kMostFlow) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "its flow reaches %g m^3/s. If it has another unit, head its column with that, as in "
        "\"flow (mL/s)\"; or give the mean with --flow-rate",
        peak));
  }
  const double reference = has_mean ? mean : peak;
  for (double& sample : inflow.waveform) sample /= reference;
  if (!is_scaled) settings.vessel.flow_rate = reference;
  settings.inflow = std::move(inflow);
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyWaveformFile(Settings& settings) {
  const std::string path = settings.vessel.waveform;
  HETD_ASSIGN_OR_RETURN(formats::InputFile file, formats::InputFile::Open(path));
  HETD_ASSIGN_OR_RETURN(const formats::Table table,
                        formats::ReadTable(std::move(file), kMaxNumbers));
  return WithContext(path, Apply(table, settings));
}

}  // namespace hetd::flow
