// How an accelerator's workers keep it ahead of the host: they queue one task after another, and
// wait only for a task whose end is needed, or when there is nothing more to queue.
#include <utility>

#include "scheduler/runtime/runtime.h"
#include "scheduler/workers/worker_team.h"

namespace hetd::scheduler {

// A worker goes back to the pool only if all that is in flight is being waited for, or if another
// worker has a task in hand and will come through here. So no flight is forgotten, whatever becomes
// of the lease, and the job's demand for the device lasts as long as its work.
void Runtime::Feed(Task* task, int worker) {
  const int device = contexts_[worker].device;
  Pipeline& pipeline = runner_.pipeline(device);
  for (std::optional<Pipeline::Ticket> ticket;; ticket.reset()) {
    if (task != nullptr) {
      ticket = Issue(task, worker);
    } else {
      const Dispatcher::Supply supply = core_.dispatcher.SupplyOf(device);
      if (supply == Dispatcher::Supply::kInHand) return;
      if (supply == Dispatcher::Supply::kNone || !MayPop(worker)) ticket = pipeline.AwaitLatest();
    }
    if (ticket) Complete(*ticket, worker, /*will_pop=*/true);
    if (!pipeline.HasUnawaited()) return;
    task = MayPop(worker) ? core_.dispatcher.Pop(worker) : nullptr;
  }
}

bool Runtime::MayPop(int worker) const {
  const TaskRunner::WorkerContext& context = contexts_[worker];
  return !stopping_.load() &&
         (options_.lease == nullptr || options_.lease->Holds(context.device, context.worker));
}

// Launches the task, skips it or puts it back. Returns a ticket if this worker must wait for it.
std::optional<Pipeline::Ticket> Runtime::Issue(Task* task, int worker) {
  PendingWork pending{.worker = worker, .will_pop = true};
  const int device = contexts_[worker].device;
  // The device's next task may start beside this one, or have its tiles fetched.
  if (core_.dispatcher.HasWorkFor(device)) pool_.WakeOne(worker, Only(device));
  task->is_lent.wait(true);
  const bool is_assigned = task->is_assigned;
  Run& run = *task->run;

  // Cancel sets its flag and then reads `executing`, so either it sees this task or this sees it.
  run.executing.fetch_add(1);
  const bool is_cancelled = run.cancelled.load();
  std::optional<Flights> leads = Graph::LeadsOf(*task, is_cancelled ? kNoDevice : device);
  std::optional<Pipeline::Ticket> ticket;
  if (leads && leads->empty() && (is_cancelled || task->failure != nullptr)) {
    if (is_cancelled) KeepFirst(task->failure, run.cancellation);
    LetGo(task, device, pending);
  } else if (!leads || (leads->empty() && MustWaitForContext(device))) {
    if (run.executing.fetch_sub(1) == 1 && run.cancelled.load()) pending.due.push_back(run.id);
    PutBack(task, device, pending);
  } else {
    WorkerTeam team(pool_, worker, *task);
    const auto complete = [&](Pipeline::Ticket other) { Complete(other, worker, false); };
    ticket = runner_.Launch(*task, device, *std::move(leads), team, complete, pending.released);
    if (pending.released.size() > 1) Core::SortByUrgency(absl::MakeSpan(pending.released));
  }
  Drain(pending);
  if (is_assigned) core_.dispatcher.MarkIssued(device);
  return ticket;
}

// Any other failure to make a context is the task's to meet.
bool Runtime::MustWaitForContext(int device) {
  return options_.lease != nullptr && absl::IsUnavailable(runner_.pipeline(device).Open()) &&
         options_.lease->WaitForContext(device);
}

// As when a device goes out of service: its tasks go to others, or stay queued for it.
void Runtime::PutBack(Task* task, int device, PendingWork& pending) {
  const DeviceSet fed = core_.dispatcher.Ended(*task, device);
  pool_.WakeAll(fed | core_.dispatcher.Review());
  pending.will_pop = false;
  if (task->follows == kNoDevice || Graph::Decline(task)) Place(task, pending);
}

void Runtime::Complete(Pipeline::Ticket ticket, int worker, bool will_pop) {
  const int device = contexts_[worker].device;
  // Another worker goes on launching meanwhile.
  if (core_.dispatcher.HasWorkFor(device)) pool_.WakeOne(worker, Only(device));
  PendingWork pending{.worker = worker, .will_pop = will_pop};
  runner_.pipeline(device).Complete(ticket, [&](Flight& flight) {
    runner_.Conclude(flight);
    LetGo(&flight.watch.task, device, pending);
  });
  Drain(pending);
}

}  // namespace hetd::scheduler
