// Carries out one task: brings its tiles, runs its kernel's variant, and records how it went.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "scheduler/device/device.h"
#include "scheduler/graph/task.h"
#include "scheduler/operation/autotuner.h"
#include "scheduler/runtime/core.h"
#include "scheduler/runtime/watcher.h"
#include "scheduler/workers/pipeline.h"

namespace hetd::scheduler {

// Thread-safe. Each function that takes a task needs the caller to have it alone.
class TaskRunner {
 public:
  // A thread's place: its device and its number there. On the host it has a queue of its own, which
  // is made on first use.
  struct WorkerContext {
    int device = kNoDevice;
    int worker = kNoWorker;
    std::unique_ptr<Queue> queue;
  };

  // All must outlive this. The last two may be null.
  TaskRunner(absl::Span<Device* const> devices, Core& core, Watcher* watcher,
             const TuningStore* store);

  Autotuner& tuner() { return tuner_; }
  Pipeline& pipeline(int device) { return pipelines_[device]; }

  // On the host.
  void RunKernel(Task& task, WorkerContext& context, Team& team);
  // The same for a task whose tiles need no coherence, and with nothing recorded.
  absl::Status RunInPlace(const Task& task, absl::Span<const PlacedTile> tiles,
                          WorkerContext& context, Team& team);

  // Queues the task on an accelerator behind `leads`, and appends the tasks that can follow it. The
  // task is then the pipeline's. `complete` is for when it needs the memory of tasks in flight.
  using Completer = absl::FunctionRef<void(Pipeline::Ticket)>;
  std::optional<Pipeline::Ticket> Launch(Task& task, int device, Flights leads, Team& team,
                                         Completer complete, TaskList& followers);
  // Records how a flight went, once the pipeline has completed it.
  void Conclude(Flight& flight);
  // Whether it is safe to queue this follower now.
  bool MayFollow(Task& task);

  // Performs the task's host action, or tells it of the task's failure.
  void RunAction(Task& task);
  // `device` may be kNoDevice.
  void Fail(Task& task, int device, const absl::Status& cause) const;

 private:
  absl::Status TryKernel(Task& task, WorkerContext& context, Team& team);
  absl::Status Enqueue(Flight& flight, Team& team, Completer complete);
  absl::Status RunVariant(const Task& task, absl::Span<const PlacedTile> tiles, Queue& queue,
                          Team& team, Epilogue* epilogue);
  void Measure(Meter::Watch& watch, double now, bool went_well);
  bool IsBrief(const Kernel& kernel, int device);

  absl::Span<Device* const> devices_;
  Core& core_;
  Watcher* watcher_;
  Autotuner tuner_;
  std::deque<Pipeline> pipelines_;  // By device. The host's is not used.

  std::mutex mutex_;
  // Users' kernels whose latest task on a device was short, with that device.
  absl::flat_hash_set<std::pair<const Kernel*, int>> brief_;
};

}  // namespace hetd::scheduler
