// The life of a run: entering the graph a window at a time, and being reported.
#include <utility>

#include "scheduler/runtime.h"

namespace hetd::scheduler {
namespace {

// Added to a run's count of unfinished tasks while it is being expanded, so that no worker finds it
// due and queues for the lock meanwhile.
constexpr int64_t kExpanding = int64_t{1} << 40;

// With more than this many windows in the graph, a run keeps its place in line until it ends. That
// bounds the memory of a client which submits runs faster than they finish.
constexpr int64_t kCrowdedWindows = 4;

Call OverwriteHulls(const Footprint& footprint) {
  Call call;
  for (const auto& [key, use] : footprint.uses()) {
    if (!use.written.empty())
      call.operands.push_back({{use.buffer.get(), use.written}, Access::kWrite});
  }
  return call;
}

}  // namespace

void Runtime::Advance(RunId id, Agenda& agenda) {
  const auto entry = runs_.find(id);
  if (entry == runs_.end()) return;
  Run& run = *entry->second;

  if (run.phase == Run::Phase::kExpanding) {
    RetireFinished();  // Refills the pool.
    Expand(run, agenda);
  }
  // These are read before retiring, so that the report has every task that they have let go of.
  const bool expanded = run.phase == Run::Phase::kExpanded;
  const bool ended = expanded && run.unfinished.load() == 0;
  const bool stopped = run.cancelled.load() && run.executing.load() == 0;
  RetireFinished();

  const bool crowded = graph_.unretired() > kCrowdedWindows * options_.window;
  if (run.footprint && (ended || (expanded && !crowded))) LeaveLine(run, agenda);

  // A cancelled run need not wait to be reported until its skipped tasks have had their turn.
  if (run.on_done && (ended || stopped)) {
    RunReport report = run.report;
    if (!ended) KeepFirst(report.failure, run.cancellation);
    if (run.dot != nullptr) report.dot = run.dot->Text();
    agenda.reports.emplace_back(std::exchange(run.on_done, nullptr), std::move(report));
  }
  if (ended) runs_.erase(entry);
}

void Runtime::Expand(Run& run, Agenda& agenda) {
  const int64_t room = options_.window - run.unfinished.fetch_add(kExpanding);
  int64_t added = 0;
  if (run.cancelled.load()) {
    // Like any task of a cancelled run this one is skipped, which fails what it writes.
    AddTask(run, OverwriteHulls(*run.footprint), agenda);
    ++added;
    EndExpansion(run);
  }
  for (; run.phase == Run::Phase::kExpanding && added < room && !run.suspended.load(); ++added) {
    Call* call = run.expander->Next();
    if (call == nullptr) {
      EndExpansion(run);
      run.expander.reset();
      break;
    }
    AddTask(run, std::move(*call), agenda);
  }
  const int64_t unfinished = run.unfinished.fetch_add(added - kExpanding) + added - kExpanding;
  if (run.phase == Run::Phase::kExpanding && unfinished <= options_.window / 2 &&
      !run.suspended.load()) {
    agenda.due.push_back(run.id);
  }
}

void Runtime::AddTask(Run& run, Call&& call, Agenda& agenda) {
  if (const bool record = run.dot != nullptr && !run.dot->full(); record != run.recording) {
    run.recording = record;
    graph_.KeepHistory(record);
  }
  if (call.action != nullptr && call.action->suspends_stream) run.suspended.store(true);

  Task* task = graph_.Add(std::move(call), run.recording ? run.dot.get() : nullptr);
  task->run = &run;
  task->index = run.tasks_added++;
  if (task->call.kernel != nullptr) task->binding = runner_.Bind(*task->call.kernel);
  if (Graph::Start(task)) Place(task, agenda);
}

void Runtime::EndExpansion(Run& run) {
  run.phase = Run::Phase::kExpanded;
  if (std::exchange(run.recording, false)) graph_.KeepHistory(false);
}

void Runtime::LeaveLine(Run& run, Agenda& agenda) {
  for (const RunId next : admission_.Leave(run.id, *run.footprint)) {
    runs_.at(next)->phase = Run::Phase::kExpanding;
    agenda.due.push_back(next);
  }
  run.footprint.reset();
}

void Runtime::RetireFinished() {
  graph_.RetireFinished([](const Task& task) {
    RunReport& report = task.run->report;
    KeepFirst(report.failure, task.failure);
    report.bytes_copied += task.bytes_copied;
    const Kernel* kernel = task.call.kernel;
    if (kernel == nullptr) return;
    if (task.device == kNoDevice) {
      ++report.tasks_skipped;
      return;
    }
    ++report.tasks;
    ++report.tasks_by_device[task.device];
    ++report.tasks_by_kernel[kernel];
    if (kernel->flops != nullptr) report.flops += kernel->flops(task.call);
  });
}

}  // namespace hetd::scheduler
