// Tasks that run outside the graph, and how one enters it after all.
#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "scheduler/runtime/runtime.h"
#include "scheduler/workers/worker_team.h"

namespace hetd::scheduler {
namespace {

// A longer task may be better off on an accelerator, which only the dispatcher can tell.
constexpr double kLongestBesideAccelerators = 50e-6;

}  // namespace

std::unique_ptr<Shortcut> Runtime::MakeShortcut(Call call, DeviceSet devices, Policy* policy) {
  const int host = caller_.device;
  if (host == kNoDevice || !Has(devices & call.order.devices, host)) return nullptr;
  if (!policy->predicts && (devices & core_.model.all()) != Only(host)) return nullptr;

  const auto lock = Lock();
  auto shortcut = std::make_unique<Shortcut>();
  Task& task = shortcut->task;
  Expander expander(StreamOf(std::move(call)), core_.MachineFor(devices, *policy));
  Call* const first = expander.Next();
  if (first == nullptr || first->kernel == nullptr) return nullptr;
  task.call = std::move(*first);
  for (const Operand& operand : task.call.operands) {
    if (operand.tile.buffer == nullptr) return nullptr;
    shortcut->buffers.push_back(operand.tile.buffer->shared_from_this());
  }
  if (expander.Next() != nullptr) return nullptr;

  task.binding = core_.BindingOf(*task.call.kernel);
  task.work = WorkOf(task.call);
  task.run = &shortcut->run;
  task.device = host;
  if (!Has(task.binding->devices, host) ||
      std::ranges::any_of(task.call.operands, Coherence::IsReplicated)) {
    return nullptr;
  }
  for (const Operand& operand : task.call.operands) {
    shortcut->tiles.push_back(Coherence::PlaceOnHost(operand.tile));
  }
  return shortcut;
}

bool Runtime::MayTake(const Shortcut& shortcut, const Forecast& forecast) const {
  if (core_.model.accelerators() != 0 && forecast.seconds() > kLongestBesideAccelerators)
    return false;
  return IsIdle() && std::ranges::none_of(shortcut.task.call.operands, [](const Operand& operand) {
           return Coherence::IsReplicated(operand) || Graph::MayHoldFailure(*operand.tile.buffer);
         });
}

void Runtime::Take(Shortcut& shortcut, RunId id, Forecast& forecast, int spared) {
  Task& task = shortcut.task;
  const int worker = pool_.CurrentWorker();
  shortcut.run.id = id;
  WorkerTeam team(pool_, worker, task, WorkerTeam::Foresight{forecast.seconds(), spared});
  const double start = SteadySeconds();
  shortcut.status = runner_.RunInPlace(task, shortcut.tiles, contexts_[worker], team);
  shortcut.seconds = SteadySeconds() - start;
  forecast.Add(shortcut.seconds + team.seconds_saved());

  const int lanes = task.call.kernel->uses_team ? 1 : team.size();
  task.busy = shortcut.seconds / lanes;
  if (shortcut.seconds >= kShortestLesson && shortcut.status.ok()) {
    core_.model.Learn(*task.binding->costs, task.work, task.device, shortcut.seconds);
  }
}

void Runtime::Count(const Shortcut& shortcut) {
  shortcut_seconds_.store(shortcut_seconds_.load(std::memory_order_relaxed) + shortcut.task.busy,
                          std::memory_order_relaxed);
}

RunReport Runtime::ReportOf(const Shortcut& shortcut, DeviceSet devices) const {
  const Task& task = shortcut.task;
  RunReport report{.tasks = 1,
                   .devices = devices & core_.model.all(),
                   .by_device = std::vector<DeviceUse>(devices_.size()),
                   .tasks_by_kernel = {{task.call.kernel, 1}},
                   .flops = task.call.kernel->flops != nullptr ? task.work.flops : 0,
                   .seconds = shortcut.seconds};
  report.by_device[task.device] = {.tasks = 1, .busy_seconds = task.busy};
  return report;
}

void Runtime::Adopt(RunId id, RunSpec spec, Shortcut& shortcut) {
  Submit(id, std::move(spec), &shortcut);
}

// The runtime was idle, so the run's first task is ready at once.
void Runtime::HoldForShortcut(Task* task, PendingWork& pending) {
  task->run->executing.fetch_add(1);
  task->run->shortcut = std::exchange(pending.adopts, nullptr);
  task->run->shortcut->adopted = task;
}

void Runtime::FinishAdopted(Shortcut& shortcut) {
  Task* const task = std::exchange(shortcut.adopted, nullptr);
  {
    const auto lock = Lock();
    task->run->shortcut = nullptr;
    task->run->began = std::min(task->run->began, SteadySeconds() - shortcut.seconds);
  }
  shortcut.run.cancelled.store(false);
  task->device = shortcut.task.device;
  task->busy = shortcut.task.busy;
  task->stalled = 0;
  if (!shortcut.status.ok()) runner_.Fail(*task, task->device, shortcut.status);

  PendingWork pending{.worker = pool_.CurrentWorker()};
  LetGo(task, kNoDevice, pending);
  Drain(pending);
}

}  // namespace hetd::scheduler
