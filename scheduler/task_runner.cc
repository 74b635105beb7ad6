#include "scheduler/task_runner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/status_macros.h"
#include "scheduler/running_kernel.h"

namespace hetd::scheduler {
namespace {

// One computes and one waits for tiles.
constexpr int kFewWorkers = 2;

}  // namespace

void TaskRunner::RunKernel(Task& task, Seat& seat, Team& team) {
  task.device = seat.device;
  task.busy = task.stalled = 0;
  if (const absl::Status status = TryKernel(task, seat, team); !status.ok()) {
    Fail(task, seat.device, status);
  }
}

absl::Status TaskRunner::TryKernel(Task& task, Seat& seat, Team& team) {
  Device& target = *devices_[seat.device];
  if (seat.queue == nullptr) {
    HETD_ASSIGN_OR_RETURN(seat.queue, target.CreateQueue());
  }
  const bool on_host = seat.device == core_.model.host();
  const bool may_copy =
      !on_host || std::ranges::any_of(task.call.operands, Coherence::IsReplicated);
  Meter::Watch watch{task, seat.device, seat.worker};
  core_.meter.Fetch(watch, SteadySeconds());
  Coherence::Hold hold(core_.coherence, task.run->trace.get());
  absl::Status status = core_.coherence.Acquire(
      task.call.operands, on_host ? kHostSpace : seat.device, seat.queue.get(), hold);
  task.bytes_copied += hold.bytes_copied();
  if (!on_host) {
    core_.dispatcher.MarkLaunched(task, seat.device);
    // Otherwise an idle worker does it, and this one's launch need not wait.
    if (target.info().workers <= kFewWorkers) core_.dispatcher.Prefetch(seat.device);
  }
  core_.meter.Start(watch, hold, may_copy ? SteadySeconds() : watch.fetch);

  const Kernel& kernel = *task.call.kernel;
  const bool watched = status.ok() && kernel.is_watched && watcher_ != nullptr;
  if (watched) watcher_->Started(task.run->id, kernel);
  WaitingEpilogue epilogue(target, *seat.queue);
  if (status.ok()) {
    running_kernel = kernel.name.c_str();
    status = task.binding->variants[seat.device](
        {hold.tiles(), task.call.scalars, target, *seat.queue, &kernel, &team, &tuner_,
         on_host ? nullptr : &epilogue});
    running_kernel = nullptr;
  }
  status = epilogue.Finish(status);  // After a failure too: queued work uses what is held.
  const std::optional<double> seconds = core_.meter.End(watch, SteadySeconds());
  if (seconds && status.ok()) {
    core_.model.Learn(*task.binding->costs, task.work, seat.device, *seconds);
  }
  if (watched) watcher_->Ended(task.run->id, kernel, status);
  return status;
}

void TaskRunner::RunAction(Task& task) {
  const HostAction& action = *task.call.action;
  if (action.withdrawn && action.withdrawn()) return;
  Trace* const trace = task.run->trace.get();
  if (action.only_starts) {
    // The call that it goes ahead of has the same failure.
    if (std::exchange(task.failure, nullptr) != nullptr) return;
    task.bytes_copied =
        core_.coherence.Prefetch(task.call.operands, task.serial, kHostSpace, trace).bytes;
    return;
  }
  if (action.clears_failure) task.failure = nullptr;
  if (task.failure == nullptr && !action.failure.ok()) {
    task.failure = std::make_shared<const Failure>(Failure{
        .status = action.failure, .run = task.run->id, .task = task.index, .serial = task.serial});
  }

  Coherence::Hold hold(core_.coherence, trace);
  if (task.failure == nullptr) {
    const absl::Status status =
        core_.coherence.Acquire(task.call.operands, kHostSpace, nullptr, hold);
    task.bytes_copied = hold.bytes_copied();
    if (!status.ok()) Fail(task, kNoDevice, status);
  }
  if (!action.run) return;
  if (task.failure == nullptr) {
    action.run(hold.tiles().front().host);
  } else {
    action.run(task.failure->status);
  }
}

void TaskRunner::Fail(Task& task, int device, const absl::Status& cause) const {
  Failure failure{.run = task.run->id, .task = task.index, .serial = task.serial};
  std::string what = "a copy to the host";
  if (task.call.kernel != nullptr) {
    failure.kernel = task.call.kernel->name;
    if (device != kNoDevice) failure.device = devices_[device]->info().name;
    what = absl::StrCat("task ", task.index, ", ", failure.kernel,
                        device != kNoDevice ? " on " : "", failure.device);
  }
  failure.status = absl::Status(cause.code(), absl::StrCat(cause.message(), " (", what, ")"));
  task.failure = std::make_shared<const Failure>(std::move(failure));
}

}  // namespace hetd::scheduler
