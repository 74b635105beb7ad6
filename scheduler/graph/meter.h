// Times tasks: what each one cost its device, for the cost model and for the run's summary.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "scheduler/graph/task.h"
#include "scheduler/memory/coherence.h"
#include "scheduler/placement/cost_model.h"

namespace hetd::scheduler {

// A task that has a core to itself costs the time that it takes. Tasks that overlap on an
// accelerator, or in the host's team, divide the time that passes in the ratio of their
// predictions, so that nobody is charged for waiting behind another and no time is lost.
//
// Thread-safe. It reads no clock.
class Meter {
 public:
  // One task's readings.
  struct Watch {
    Task& task;
    int device;
    int worker;  // Within the device.
    double fetch = 0;
    double start = 0;
    double mark = 0;        // Of its device's running total, when its phase began.
    double weight = 0;      // 0 if it has a core to itself.
    double copying = 0;     // The part of its weight for copies that it is queued behind.
    double not_before = 0;  // When the work that it was queued behind ended.
  };

  explicit Meter(CostModel& model) : model_(model), devices_(std::popcount(model.all())) {}

  // A task goes through the three in order. End sets its `busy` and `stalled`, and returns the
  // seconds to learn from, unless it may have waited for a compiler or a copy.
  void Fetch(Watch& watch, double now);
  void Start(Watch& watch, const Coherence::Hold& hold, double now);
  std::optional<double> End(Watch& watch, double now);
  // Between those two, if the task is left in flight: its kernel has been compiled.
  void Launched(const Watch& watch, double now);

 private:
  struct alignas(64) Shared {
    void Advance(double now);

    std::mutex mutex;
    double time = 0;
    int fetching = 0;
    int computing = 0;
    double weights = 0;
    double stall_each = 0;      // Time with no task computing, for each that was fetching.
    double busy_by_weight = 0;  // Time with some computing, for each unit of their weight.
    absl::flat_hash_set<const Kernel*> has_run;
    double compiled = 0;  // When the latest first use was launched.
  };

  bool IsShared(const Watch& watch) const;

  CostModel& model_;
  std::vector<Shared> devices_;
};

}  // namespace hetd::scheduler
