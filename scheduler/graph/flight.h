// A task whose work is queued on an accelerator, from its launch until it is seen to have ended.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "scheduler/device/device.h"
#include "scheduler/graph/meter.h"
#include "scheduler/graph/task.h"
#include "scheduler/memory/coherence.h"
#include "scheduler/operation/launch.h"

namespace hetd::scheduler {

// For each of a device's queues, a number of tasks from its start.
using Positions = absl::InlinedVector<int64_t, 4>;

// The worker that launches it has it until Pipeline::Add, and then the one that completes it.
struct Flight {
  struct Check {
    std::byte* bytes;  // One of the pipeline's slots.
    Epilogue::Check judge;
  };

  // These are constant after Pipeline::Add, for its dependants to read.
  int device = kNoDevice;
  int queue = 0;
  Positions reach;             // All that is sure to have ended when it has, itself included.
  std::shared_ptr<Event> end;  // Null if its launch has failed and been waited for.
  // It, or a task in flight before it, may yet fail a check.
  bool is_tentative = false;

  Meter::Watch watch;
  absl::Status status;
  bool is_watched = false;  // The watcher has been told that it started.
  double ended = 0;

  // What its work needs.
  Flights leads;
  std::optional<Coherence::Hold> hold;
  std::vector<std::shared_ptr<void>> kept;
  std::vector<Check> checks;

  // For the pipeline's limits.
  double seconds = 0;
  int64_t temporary_bytes = 0;
};

}  // namespace hetd::scheduler
