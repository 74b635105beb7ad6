// Chooses an algorithm's tile size and devices, from an outline of its tasks and the cost model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "scheduler/operation/call.h"
#include "scheduler/operation/work.h"
#include "scheduler/placement/machine.h"

namespace hetd::scheduler {

// An algorithm with one tile size, in a few samples.
struct Outline {
  struct Batch {
    Batch(const Call& sample, double tasks, double tasks_on_path);

    const Kernel* kernel;
    Work work;
    int64_t tile_bytes = 0;
    double count;
    double on_path;  // How many of them the next stage must wait for, one after another.
  };
  // Stages overlap as far as their paths allow.
  struct Stage {
    double times;  // The stages that it stands for.
    absl::InlinedVector<Batch, 4> batches;
    double shared_bytes = 0;  // What one device makes and every other reads.
  };

  // A task that precedes them all. Without one, nothing overlaps the first stage's first.
  std::optional<Batch> opening;
  std::vector<Stage> stages;
  double bytes_in = 0;  // From the host and back to it, if the work is done elsewhere.
  double bytes_out = 0;
};

struct Plan {
  int64_t tile;
  DeviceSet devices;
};

// The tile for a set of devices follows from their rates alone, so that neither timings nor the
// lease change a run's rounding. The sets are then compared by all that has been learned. If the
// run's policy does not predict, the set is all of its devices.
//
// `outline` is given one of `tiles`, and the machine narrowed to a set. It may pass over tiles that
// do not suit that set, but not all. `name` is for explanations.
Plan ChoosePlan(const Machine& machine, const std::string& name, absl::Span<const int64_t> tiles,
                absl::FunctionRef<std::optional<Outline>(int64_t tile, const Machine&)> outline);

}  // namespace hetd::scheduler
