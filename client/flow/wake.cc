#include "client/flow/wake.h"

#include <algorithm>
#include <cmath>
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
