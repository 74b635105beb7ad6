// One task that has been bound once, and can then run on the host any number of times with no run,
// no graph and no queue. Runtime::MakeShortcut makes one.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "scheduler/graph/run.h"
#include "scheduler/graph/task.h"
#include "scheduler/memory/placed_tile.h"

namespace hetd::scheduler {

// In seconds. The cost model is not worth its time for a shorter shortcut.
inline constexpr double kShortestLesson = 1e-3;

// How long a task that is repeated would take one core, from its latest times. Thread-safe.
class Forecast {
 public:
  double seconds() const { return seconds_.load(std::memory_order_relaxed); }

  // One slow time is taken for an interruption, unless it is so slow that it matters.
  void Add(double seconds) {
    constexpr double kBelieved = 1e-3;
    const double before = latest_.load(std::memory_order_relaxed);
    latest_.store(seconds, std::memory_order_relaxed);
    seconds_.store(seconds > kBelieved ? seconds : std::min(seconds, before),
                   std::memory_order_relaxed);
  }

 private:
  std::atomic<double> latest_ = std::numeric_limits<double>::infinity();
  std::atomic<double> seconds_ = 0;
};

struct Shortcut {
  Task task;  // Its scalars may be changed between runs, as far as the kernel's checks allow.
  Run run;    // Only for the task's team, which stops when it is cancelled.
  absl::InlinedVector<PlacedTile, 4> tiles;
  absl::InlinedVector<std::shared_ptr<Buffer>, 4> buffers;

  // Of its latest run.
  absl::Status status;
  double seconds = 0;
  Task* adopted = nullptr;  // Its stand-in in the graph, if it has one.
};

}  // namespace hetd::scheduler
