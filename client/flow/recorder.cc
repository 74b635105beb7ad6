#include "client/flow/recorder.h"

#include <algorithm>

namespace hetd::flow {
namespace {

int64_t IntervalOf(const Case& flow, bool keeps_series) {
  const Inflow& given = flow.given_inflow ? *flow.given_inflow : flow.spec.inflow;
  const auto count = static_cast<double>(std::clamp<size_t>(2 * given.waveform.size(), 128, 512));
  if (Varies(flow.spec.inflow) && (keeps_series || flow.is_vessel()))
    return EvenSteps(std::min(flow.spec.inflow.period,
                              flow.averaged_steps > 0 ? flow.averaged_steps : HUGE_VAL) /
                     count);
  if (flow.averaged_steps > 0)
    return EvenSteps(std::min<double>(flow.averaged_steps / count, SteadyInterval(flow) / 10.0));
  return keeps_series ? EvenSteps(SteadyInterval(flow) / 10.0) : 0;
}

}  // namespace

int64_t SteadyInterval(const Case& flow) {
  if (flow.length == 0) return 1000;
  // In a creeping flow, viscosity crosses the length long before the fluid does.
  const double speed = std::max(flow.speed, 10 * flow.viscosity() / flow.length);
  return EvenSteps(std::max(flow.length / speed, 100.0));
}

Recorder::Recorder(const Case& flow, bool keeps_series, std::optional<int64_t> last_step,
                   History& history)
    : flow_(flow),
      keeps_series_(keeps_series),
      interval_(IntervalOf(flow, keeps_series)),
      first_averaged_(last_step ? static_cast<double>(*last_step) - flow.averaged_steps : 0),
      history_(history) {
  // A checkpoint's means are of no use if the run has been made much longer.
  if (!IsAveraged(history.step)) history.wall = {};
}

// A reading stands for the steps since the one before it.
void Recorder::AddToMeans(int64_t step, absl::Span<const Vector3> stresses,
                          WallMeans& means) const {
  const auto before = static_cast<double>(step - 1 - (step - 1) % interval_);
  means.Add(stresses, static_cast<double>(step) - std::max(before, first_averaged_),
            flow_.averaged_steps);
}

void Recorder::Record(const Snapshot& now) {
  std::vector<Vector3> stresses;
  if (IsAveraged(now.step)) {
    stresses = now.WallStresses();
    AddToMeans(now.step, stresses, history_.wall);
  }
  std::erase_if(history_.readings, [&](const Reading& old) {
    return !keeps_series_ &&
           static_cast<double>(now.step - old.step - interval_) > flow_.averaged_steps;
  });
  history_.readings.push_back(TakeReading(now, stresses));
}

Recorder::Summary Recorder::Finish(Snapshot& last, bool has_stepped) const {
  Summary summary{.series = history_.readings};
  std::vector<Reading>& readings = summary.series;
  const bool is_recorded = !readings.empty() && readings.back().step == last.step;
  const std::vector<Vector3> stresses = last.WallStresses();
  if (flow_.averaged_steps == 0 || readings.empty() || (has_stepped && !is_recorded)) {
    summary.reading = TakeReading(last, stresses);
    if (has_stepped && !is_recorded) readings.push_back(summary.reading);
    if (flow_.averaged_steps == 0 || readings.empty()) return summary;
  }

  WallMeans means = history_.wall;
  if (!is_recorded && last.step > 0) AddToMeans(last.step, stresses, means);
  last.means = means.Means();
  // They go back as far as they have the shear and no gap.
  auto first = readings.end() - 1;
  while (first > readings.begin() && first[-1].shear != Reading::kNoShear &&
         first->step - first[-1].step <= interval_)
    --first;
  summary.reading =
      MeanOf(absl::MakeConstSpan(&*first, readings.end() - first), flow_.averaged_steps);
  const auto covered = static_cast<double>(last.step - first->step + 2 * interval_);
  const double of_wall =
      std::max(means.whole.steps, means.open.steps + 2 * static_cast<double>(interval_));
  summary.covered = std::min(std::min(covered, of_wall) / flow_.averaged_steps, 1.0);
  if (means.whole.steps > 0 && means.open.steps > 2 * static_cast<double>(interval_))
    summary.lag = means.open.steps;
  return summary;
}

}  // namespace hetd::flow
