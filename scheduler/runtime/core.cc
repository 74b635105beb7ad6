#include "scheduler/runtime/core.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "scheduler/memory/prepared.h"
#include "scheduler/placement/machine.h"

namespace hetd::scheduler {
namespace {

// A smaller view comes home in the time that it takes to look at its parts.
constexpr int64_t kMinViewInParts = 8 << 20;

}  // namespace

Core::Core(absl::Span<Device* const> devices, ModelData knowledge, const Lease* lease,
           const std::function<double()>& clock)
    : model(devices, std::move(knowledge)),
      coherence(devices),
      meter(model),
      dispatcher(devices, model, coherence, lease, clock),
      totals{std::vector<DeviceUse>(devices.size())},
      devices_(devices),
      lease_(lease),
      clock_(clock),
      bindings_(model) {}

void Core::WeighData(const Footprint& footprint, Run& run) const {
  if (model.host() != kNoDevice && run.devices == Only(model.host())) return;
  int64_t bytes = 0, room = 0;
  absl::flat_hash_set<std::shared_ptr<Buffer>> owned;  // By objects, which may share some.
  for (const auto& [key, use] : footprint.uses()) {
    bytes += Tile::Of(*use.buffer).bytes();
    if (const std::shared_ptr<Prepared> object = use.buffer->prepared()) {
      for (const auto& buffer : object->buffers()) owned.insert(buffer);
    }
  }
  for (const auto& buffer : owned) bytes += Tile::Of(*buffer).bytes();
  for (const int device : Each(run.devices)) {
    if (model.SpaceOf(device) == kHostSpace) continue;
    // Tiles that several replicas hold can take up more than their buffers do.
    run.is_tight |= bytes > coherence.capacity(device) / 2;
    room += coherence.capacity(device);
  }
  run.spills = run.is_tight && bytes > room;
}

std::unique_ptr<Run> Core::MakeRun(RunId id, RunSpec& spec, Autotuner* tuner) {
  auto run = std::make_unique<Run>();
  run->id = id;
  run->devices = spec.devices & model.all();
  run->policy = spec.policy != nullptr ? spec.policy : &policies.usual();
  WeighData(spec.footprint, *run);
  run->is_ranked =
      run->policy->predicts && (run->devices & model.accelerators()) != 0 && !run->spills;
  run->report.devices = run->devices;
  run->report.by_device.resize(devices_.size());
  run->on_done = std::move(spec.on_done);
  run->on_figure = std::move(spec.on_figure);
  if (spec.record_dot) run->dot = std::make_unique<DotRecorder>();
  if (spec.record_trace) run->trace = std::make_unique<Trace>(clock_);
  if (spec.explain) run->explanation = std::make_unique<Explanation>(model);
  run->began = clock_();

  Machine machine = MachineFor(run->devices, *run->policy);
  machine.tuner = tuner;
  machine.explanation = run->explanation.get();
  machine.on_figure = &run->on_figure;
  machine.warnings = &run->report.warnings;
  run->expander.emplace(std::move(spec.stream), machine);
  return run;
}

Machine Core::MachineFor(DeviceSet devices, const Policy& policy) {
  return {.devices = devices_,
          .usable = devices & model.all(),
          .predicts = policy.predicts,
          .model = &model,
          .coherence = &coherence,
          .lease = lease_};
}

int64_t Core::Add(Run& run, Call&& call, Ready ready) {
  const int64_t before = run.tasks_added;
  // What the host is waiting to read comes home part by part, each as soon as it is final.
  if (call.action != nullptr && call.operands.size() == 1 && model.accelerators() != 0) {
    const auto& [tile, access] = call.operands.front();
    if (access == Access::kRead && tile.bytes() >= kMinViewInParts) {
      for (const Rect& part : Graph::PartsByWriter(tile)) {
        AddOne(run,
               {.operands = {{{tile.buffer, part}, Access::kRead}},
                .action = std::make_unique<HostAction>(
                    HostAction{.only_starts = true, .withdrawn = call.action->withdrawn})},
               ready);
      }
    }
  }
  AddOne(run, std::move(call), ready);
  return run.tasks_added - before;
}

void Core::AddOne(Run& run, Call&& call, Ready ready) {
  const Kernel* const kernel = call.kernel;
  const KernelBinding* const binding = kernel != nullptr ? bindings_.Of(*kernel) : nullptr;
  const Work work = kernel != nullptr ? WorkOf(call) : Work();
  const DeviceSet candidates =
      kernel != nullptr
          ? (work.is_f64 ? binding->with_f64 : binding->devices) & run.devices & call.order.devices
          : 0;
  const DeviceSet preferred = candidates & call.order.preferred;
  const DeviceSet likely = preferred != 0 ? preferred : candidates;
  const DeviceSet ahead = likely & run.ahead;
  Task* task = graph.Add(std::move(call), {ahead, ahead != 0 && std::has_single_bit(likely)},
                         run.recording ? run.dot.get() : nullptr);
  task->run = &run;
  task->index = run.tasks_added++;
  task->binding = binding;
  task->work = work;
  task->candidates = candidates;
  task->is_first_use = false;
  if (kernel != nullptr && run.is_tight) coherence.Expect(task->call.operands, task->serial);
  const bool is_ranked =
      run.is_ranked && (task->candidates == 0 || (task->candidates & task->call.order.preferred &
                                                  model.accelerators()) != 0);
  if (is_ranked) run.ranked.push_back({task, task->serial});
  if (!Graph::Start(task)) return;
  if (is_ranked && task->candidates != 0) {
    run.awaiting_rank.push_back(task);
  } else {
    ready(task);
  }
}

// A task's successors were added after it, so one pass from the end serves. The path is that within
// the window, and grows as more of the run comes into it.
void Core::Rank(Run& run, Ready ready) {
  if (run.ranked.empty()) return;
  std::erase_if(run.ranked, [](const TaskRef& ref) { return ref.get() == nullptr; });
  for (const TaskRef& ref : std::views::reverse(run.ranked)) {
    Task& task = *ref.task;
    double own = task.candidates != 0 ? std::numeric_limits<float>::max() : 0;
    for (const int device : Each(task.candidates & task.call.order.preferred)) {
      own = std::min(own, model.Nominal(*task.binding->costs, task.work, device));
    }
    float rest = 0;
    for (const Task::Edge& edge : task.successors) {
      rest = std::max(rest, edge.successor->path.load(std::memory_order_relaxed));
    }
    task.path.store(static_cast<float>(own) + rest, std::memory_order_relaxed);
  }
  dispatcher.Reorder();
  // The most urgent choose first.
  std::ranges::sort(run.awaiting_rank, std::greater(),
                    [](const Task* task) { return Backlog::UrgencyOf(*task); });
  for (Task* task : run.awaiting_rank) ready(task);
  run.awaiting_rank.clear();
}

void Core::Finish(Task* task, TaskList& ready) {
  const Run& run = *task->run;
  if (run.is_tight && task->call.kernel != nullptr) {
    coherence.Forget(task->call.operands, task->serial);
  }
  const bool is_ranked = run.is_ranked;
  const size_t before = ready.size();
  graph.Finish(task, ready);
  if (is_ranked && ready.size() > before + 1) SortByUrgency(absl::MakeSpan(ready).subspan(before));
}

// The owner may be changing paths, so each is read once.
void Core::SortByUrgency(absl::Span<Task*> tasks) {
  absl::InlinedVector<std::pair<Backlog::Urgency, Task*>, 8> order;
  for (Task* task : tasks) order.emplace_back(Backlog::UrgencyOf(*task), task);
  std::ranges::sort(order, std::greater());
  for (size_t i = 0; i < tasks.size(); ++i) tasks[i] = order[i].second;
}

void Core::RetireFinished() {
  graph.RetireFinished([this](const Task& task) {
    RunReport& report = task.run->report;
    KeepFirst(report.failure, task.failure);
    report.bytes_copied += task.bytes_copied;
    totals.bytes_copied += task.bytes_copied;
    const Kernel* kernel = task.call.kernel;
    if (kernel == nullptr) return;
    if (task.device == kNoDevice) {
      ++report.tasks_skipped;
      return;
    }
    ++report.tasks;
    ++report.tasks_by_kernel[kernel];
    for (DeviceUse* use : {&report.by_device[task.device], &totals.by_device[task.device]}) {
      ++use->tasks;
      use->busy_seconds += task.busy;
      use->transfer_seconds += task.stalled;
    }
    if (task.is_first_use) totals.first_use_seconds += task.busy;
    if (kernel->flops != nullptr) report.flops += task.work.flops;
  });
}

RunReport Core::FinalReport(Run& run) const {
  RunReport report = run.report;
  report.seconds = clock_() - run.began;
  if (run.dot != nullptr) report.dot = run.dot->Text();
  if (run.trace != nullptr) report.trace = run.trace->Take();
  if (run.explanation != nullptr) report.explanation = run.explanation->Lines();
  return report;
}

}  // namespace hetd::scheduler
