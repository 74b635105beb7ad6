#include "scheduler/runtime/task_runner.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/status_macros.h"
#include "scheduler/runtime/running_kernel.h"

namespace hetd::scheduler {
namespace {

// One computes and one waits for tiles.
constexpr int kFewWorkers = 2;

// A user's kernel that takes longer gains nothing by running ahead, and a queue of them would
// outlast a cancellation.
constexpr double kBriefSeconds = 0.01;

// Gets back the memory of the oldest task in flight. Without one, calls `otherwise`.
void Relieve(Pipeline& pipeline, TaskRunner::Completer complete,
             absl::FunctionRef<void()> otherwise) {
  if (const std::optional<Pipeline::Ticket> oldest = pipeline.BeginShortage()) {
    complete(*oldest);
  } else {
    otherwise();
  }
  pipeline.EndShortage();
}

class FlightEpilogue final : public Epilogue {
 public:
  FlightEpilogue(Pipeline& pipeline, Flight& flight, TaskRunner::Completer complete)
      : pipeline_(pipeline), flight_(flight), complete_(complete) {}

  absl::StatusOr<Memory*> Temporary(int64_t bytes) override {
    for (bool is_last = false;;) {
      absl::StatusOr<Memory*> memory = pipeline_.Temporary(flight_, bytes);
      if (is_last || !absl::IsResourceExhausted(memory.status())) return memory;
      Relieve(pipeline_, complete_, [&] { is_last = true; });
    }
  }
  absl::Status CheckLater(Memory& memory, int64_t offset, int64_t bytes, Check check) override {
    return pipeline_.CheckLater(flight_, memory, offset, bytes, std::move(check));
  }

 private:
  Pipeline& pipeline_;
  Flight& flight_;
  TaskRunner::Completer complete_;
};

}  // namespace

TaskRunner::TaskRunner(absl::Span<Device* const> devices, Core& core, Watcher* watcher,
                       const TuningStore* store)
    : devices_(devices), core_(core), watcher_(watcher), tuner_(store) {
  for (Device* device : devices) pipelines_.emplace_back(*device);
}

void TaskRunner::RunKernel(Task& task, WorkerContext& context, Team& team) {
  task.device = context.device;
  task.busy = task.stalled = 0;
  if (const absl::Status status = TryKernel(task, context, team); !status.ok()) {
    Fail(task, context.device, status);
  }
}

absl::Status TaskRunner::TryKernel(Task& task, WorkerContext& context, Team& team) {
  const bool may_copy = std::ranges::any_of(task.call.operands, Coherence::IsReplicated);
  Meter::Watch watch{task, context.device, context.worker};
  core_.meter.Fetch(watch, SteadySeconds());
  Coherence::Hold hold(core_.coherence, task.run->trace.get());
  absl::Status status = core_.coherence.Acquire(task.call.operands, kHostSpace, nullptr, hold);
  task.bytes_copied += hold.bytes_copied();
  core_.meter.Start(watch, hold, may_copy ? SteadySeconds() : watch.fetch);
  if (status.ok()) status = RunInPlace(task, hold.tiles(), context, team);
  Measure(watch, SteadySeconds(), status.ok());
  return status;
}

absl::Status TaskRunner::RunInPlace(const Task& task, absl::Span<const PlacedTile> tiles,
                                    WorkerContext& context, Team& team) {
  if (context.queue == nullptr) {
    HETD_ASSIGN_OR_RETURN(context.queue, devices_[context.device]->CreateQueue());
  }
  const Kernel& kernel = *task.call.kernel;
  const bool watched = kernel.is_watched && watcher_ != nullptr;
  if (watched) watcher_->Started(task.run->id, kernel);
  absl::Status status = RunVariant(task, tiles, *context.queue, team, nullptr);
  if (watched) watcher_->Ended(task.run->id, kernel, status);
  return status;
}

absl::Status TaskRunner::RunVariant(const Task& task, absl::Span<const PlacedTile> tiles,
                                    Queue& queue, Team& team, Epilogue* epilogue) {
  const Kernel& kernel = *task.call.kernel;
  running_kernel = kernel.name.c_str();
  absl::Status status = task.binding->variants[task.device](
      {tiles, task.call.scalars, *devices_[task.device], queue, &kernel, &team, &tuner_, epilogue});
  running_kernel = nullptr;
  return status;
}

void TaskRunner::Measure(Meter::Watch& watch, double now, bool went_well) {
  const std::optional<double> seconds = core_.meter.End(watch, now);
  const Task& task = watch.task;
  if (seconds && went_well) {
    core_.model.Learn(*task.binding->costs, task.work, watch.device, *seconds);
  }
}

std::optional<Pipeline::Ticket> TaskRunner::Launch(Task& task, int device, Flights leads,
                                                   Team& team, Completer complete,
                                                   TaskList& followers) {
  task.device = device;
  task.busy = task.stalled = 0;
  Pipeline& pipeline = pipelines_[device];
  // NOLINTNEXTLINE(modernize-make-shared): it cannot be moved.
  std::shared_ptr<Flight> flight(
      new Flight{.device = device, .watch = {task, device, 0}, .leads = std::move(leads)});
  flight->status = Enqueue(*flight, team, complete);
  pipeline.End(*flight);  // After a failure too: queued work uses what is held.
  core_.meter.Launched(flight->watch, SteadySeconds());
  flight->seconds = core_.model.Nominal(*task.binding->costs, task.work, device);

  // A task that could have gone elsewhere keeps its worker, as the dispatcher expects. A trace
  // needs the time of every end, and nothing says how long a user's kernel will take.
  const Kernel& kernel = *task.call.kernel;
  const bool may_lead = flight->status.ok() && (!kernel.is_watched || IsBrief(kernel, device));
  const bool is_needed = !task.ahead.is_bound || !Has(task.ahead.devices, device) ||
                         task.run->trace != nullptr || kernel.is_watched;
  return pipeline.Add(std::move(flight), [&](const std::shared_ptr<Flight>& added) {
    const bool is_followed = may_lead && Graph::Launch(&task, added, followers);
    return is_needed || !is_followed;
  });
}

absl::Status TaskRunner::Enqueue(Flight& flight, Team& team, Completer complete) {
  Task& task = flight.watch.task;
  const int device = flight.device;
  Pipeline& pipeline = pipelines_[device];
  // With the device idle, waiting for copies costs nothing, and times the link.
  const bool is_behind = task.ahead.is_bound && (!flight.leads.empty() || pipeline.IsBusy());
  const absl::StatusOr<Queue*> queue = pipeline.Begin(flight);

  core_.meter.Fetch(flight.watch, SteadySeconds());
  Coherence::Hold& hold = flight.hold.emplace(core_.coherence, task.run->trace.get());
  if (is_behind) hold.QueueBehindTransfers();
  const auto relieve = [&](absl::FunctionRef<void()> wait) { Relieve(pipeline, complete, wait); };
  hold.OnShortage(std::ref(relieve));
  const absl::Status status =
      queue.ok() ? core_.coherence.Acquire(task.call.operands, device, *queue, hold)
                 : queue.status();
  hold.OnShortage(nullptr);
  task.bytes_copied += hold.bytes_copied();
  core_.dispatcher.MarkLaunched(task, device);
  // Otherwise an idle worker does it, and this one's launch need not wait.
  if (devices_[device]->info().workers <= kFewWorkers) core_.dispatcher.Prefetch(device);
  core_.meter.Start(flight.watch, hold, SteadySeconds());
  HETD_RETURN_IF_ERROR(status);

  flight.is_watched = task.call.kernel->is_watched && watcher_ != nullptr;
  if (flight.is_watched) watcher_->Started(task.run->id, *task.call.kernel);
  FlightEpilogue epilogue(pipeline, flight, complete);
  return RunVariant(task, hold.tiles(), **queue, team, &epilogue);
}

// Its leads have finished, so nothing else touches its failure.
void TaskRunner::Conclude(Flight& flight) {
  Task& task = flight.watch.task;
  const Kernel& kernel = *task.call.kernel;
  const bool went_well = flight.status.ok() && task.failure == nullptr;
  Measure(flight.watch, flight.ended, went_well);
  if (flight.is_watched) watcher_->Ended(task.run->id, kernel, flight.status);
  if (kernel.is_watched) {
    const std::lock_guard lock(mutex_);
    if (went_well && task.busy < kBriefSeconds) {
      brief_.emplace(&kernel, flight.device);
    } else {
      brief_.erase({&kernel, flight.device});
    }
  }
  if (task.failure != nullptr) {
    task.device = kNoDevice;  // In program order it would have been skipped.
  } else if (!flight.status.ok()) {
    Fail(task, flight.device, flight.status);
  }
}

// A user's kernel runs alone the first time, so that a fault in it is its own. And it may not be
// safe on what a failed task has left.
bool TaskRunner::MayFollow(Task& task) {
  if (!task.call.kernel->is_watched) return true;
  if (!IsBrief(*task.call.kernel, task.follows)) return false;
  if (task.call.kernel->is_safe_on_any_data) return true;
  const std::lock_guard lock(task.lock);
  return std::ranges::none_of(task.leads, &Flight::is_tentative);
}

bool TaskRunner::IsBrief(const Kernel& kernel, int device) {
  const std::lock_guard lock(mutex_);
  return brief_.contains({&kernel, device});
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
