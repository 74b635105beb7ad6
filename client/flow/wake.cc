#include "client/flow/wake.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/formats/decimal.h"

namespace hetd::flow {

std::optional<Shedding> FindShedding(absl::Span<const ForceSample> samples) {
  constexpr int kSwings = 3;
  constexpr double kMaxJitter = 0.05, kMinSwing = 0.01;
  if (samples.empty()) return std::nullopt;
  const auto lift = [](const ForceSample& sample) { return sample.force[1]; };
  const auto [least, most] = std::ranges::minmax(samples.subspan(samples.size() * 7 / 8), {}, lift);
  const double middle = (lift(least) + lift(most)) / 2;
  if (lift(most) - middle <= kMinSwing * std::abs(samples.back().force[0])) return std::nullopt;

  // The times at which the lift rises through its middle, from the last one back.
  std::vector<double> rises;
  Shedding shedding{0, -HUGE_VAL, -HUGE_VAL};
  for (size_t i = samples.size() - 1; i > 0 && rises.size() <= kSwings; --i) {
    const ForceSample &before = samples[i - 1], &after = samples[i];
    if (lift(before) < middle && lift(after) >= middle) {
      rises.push_back(std::lerp(before.step, after.step,
                                (middle - lift(before)) / (lift(after) - lift(before))));
    }
    shedding.peak_drag = std::max(shedding.peak_drag, after.force[0]);
    shedding.peak_lift = std::max(shedding.peak_lift, lift(after));
  }
  if (rises.size() <= kSwings) return std::nullopt;
  shedding.period = (rises.front() - rises.back()) / kSwings;
  for (int i = 0; i < kSwings; ++i) {
    if (std::abs((rises[i] - rises[i + 1]) / shedding.period - 1) > kMaxJitter) return std::nullopt;
  }
  return shedding;
}

std::optional<Shedding> FindIrregularShedding(absl::Span<const ForceSample> samples) {
  constexpr double kFewestSwings = 5, kFewestSamplesInSwing = 20, kStep = 0.25, kMinSwing = 0.02;
  constexpr size_t kMaxSamples = 8192;
  samples = samples.last(std::min(samples.size() / 2, kMaxSamples));
  const auto count = static_cast<double>(samples.size());
  Shedding shedding{0, -HUGE_VAL, -HUGE_VAL, /*is_regular=*/false};
  double mean = 0;
  for (const ForceSample& sample : samples) {
    mean += sample.force[1] / count;
    shedding.peak_drag = std::max(shedding.peak_drag, sample.force[0]);
    shedding.peak_lift = std::max(shedding.peak_lift, sample.force[1]);
  }
  double strongest = 0, best = 0;
  for (int i = 1; i * kStep * kFewestSamplesInSwing < count; ++i) {
    std::complex<double> sum;
    for (size_t n = 0; n < samples.size(); ++n)
      sum += std::polar(1.0, 2 * std::numbers::pi * i * kStep * n / count) *
             (samples[n].force[1] - mean);
    if (2 * std::abs(sum) / count > strongest)
      std::tie(strongest, best) = std::pair(2 * std::abs(sum) / count, i * kStep);
  }
  if (best < kFewestSwings || strongest <= kMinSwing * std::abs(shedding.peak_drag))
    return std::nullopt;
  shedding.period = static_cast<double>(samples[1].step - samples[0].step) * count / best;
  return shedding;
}

std::string FormatForces(absl::Span<const ForceSample> samples, double unit) {
  std::string text = "step,fx,fy,fz\n";
  for (const ForceSample& sample : samples) {
    absl::StrAppend(&text, sample.step);
    for (const double part : sample.force)
      absl::StrAppend(&text, ",", formats::FormatReal(unit * part));
    text += '\n';
  }
  return text;
}

}  // namespace hetd::flow
