// Takes a flow's readings as it runs, for its series and for a vessel's means over time.
#pragma once

#include <cstdint>
#include <optional>

#include "client/flow/readings.h"
#include "client/flow/state_file.h"

namespace hetd::flow {

// Pairs of steps cost least.
inline int64_t EvenSteps(double steps) {
  return 2 * static_cast<int64_t>(std::clamp(steps / 2, 1.0, 0x1p40));
}

// The steps over which the velocity's change is measured: about the time to pass the flow's length.
int64_t SteadyInterval(const Case& flow);

class Recorder {
 public:
  // `flow` and `history` must outlive it. `last_step` is none if the run may stop sooner.
  Recorder(const Case& flow, bool keeps_series, std::optional<int64_t> last_step, History& history);

  // The steps between readings, or 0 if there are none.
  int64_t interval() const { return interval_; }
  // Whether the reading at this step is of any use, and whether it needs the field.
  bool Wants(int64_t step) const { return keeps_series_ || IsAveraged(step); }
  bool NeedsFieldAt(int64_t step) const { return NeedsField(flow_) || IsAveraged(step); }

  void Record(const Snapshot& now);

  struct Summary {
    Reading reading;     // The means, or the last instant's.
    double covered = 1;  // The part of the time to average over that the means cover.
    double lag = 0;      // The steps since the end of the wall's means, if a restart has left any.
    std::vector<Reading> series;
  };
  // Gives `last` its means. It leaves the history as a longer run would have it.
  Summary Finish(Snapshot& last, bool has_stepped) const;

 private:
  bool IsAveraged(int64_t step) const {
    return flow_.averaged_steps > 0 && static_cast<double>(step + interval_) >= first_averaged_;
  }
  void AddToMeans(int64_t step, absl::Span<const Vector3> stresses, WallMeans& means) const;

  const Case& flow_;
  const bool keeps_series_;
  const int64_t interval_;
  const double first_averaged_;  // A step.
  History& history_;
};

}  // namespace hetd::flow
