// Carries out one task: brings its tiles, runs its kernel's variant, and records how it went.
#pragma once

#include <memory>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "scheduler/core.h"
#include "scheduler/device.h"
#include "scheduler/task.h"
#include "scheduler/tuner.h"
#include "scheduler/watcher.h"

namespace hetd::scheduler {

// Thread-safe. Each function that takes a task needs the caller to have it alone.
class TaskRunner {
 public:
  // A thread's place: its device, its number there, and its own queue, which is made on first use.
  struct Seat {
    int device = kNoDevice;
    int worker = kNoWorker;
    std::unique_ptr<Queue> queue;
  };

  // All must outlive this. The last two may be null.
  TaskRunner(absl::Span<Device* const> devices, Core& core, Watcher* watcher,
             const TuningStore* store)
      : devices_(devices), core_(core), watcher_(watcher), tuner_(store) {}

  Tuner& tuner() { return tuner_; }

  void RunKernel(Task& task, Seat& seat, Team& team);
  // Performs the task's host action, or tells it of the task's failure.
  void RunAction(Task& task);
  // `device` may be kNoDevice.
  void Fail(Task& task, int device, const absl::Status& cause) const;

 private:
  absl::Status TryKernel(Task& task, Seat& seat, Team& team);

  absl::Span<Device* const> devices_;
  Core& core_;
  Watcher* watcher_;
  Tuner tuner_;
};

}  // namespace hetd::scheduler
