// The life of a run: entering the graph a window at a time, and being reported.
#include <utility>

#include "scheduler/runtime/runtime.h"

namespace hetd::scheduler {
namespace {

// Added to a run's count of unfinished tasks while it is being expanded, so that no worker finds it
// due and queues for the lock meanwhile.
constexpr int64_t kExpanding = int64_t{1} << 40;

// With more than this many windows in the graph, a run keeps its place in line until it ends. That
// bounds the memory of a client which submits runs faster than they finish.
constexpr int64_t kCrowdedWindows = 4;

// A handle that has its object is spared. The object is complete, and no run could replace it.
Call OverwriteHulls(const Footprint& footprint) {
  Call call;
  for (const auto& [key, use] : footprint.uses()) {
    if (!use.written.empty() && use.buffer->prepared() == nullptr)
      call.operands.push_back({{use.buffer.get(), use.written}, Access::kWrite});
  }
  return call;
}

}  // namespace

void Runtime::Advance(RunId id, PendingWork& pending) {
  const auto entry = runs_.find(id);
  if (entry == runs_.end()) return;
  Run& run = *entry->second;

  if (run.phase == Run::Phase::kExpanding) {
    core_.RetireFinished();  // Refills the pool.
    Expand(run, pending);
  }
  // These are read before retiring, so that the report has every task that they have let go of.
  const bool expanded = run.phase == Run::Phase::kExpanded;
  const bool ended = expanded && run.unfinished.load() == 0;
  const bool stopped = run.cancelled.load() && run.executing.load() == 0;
  core_.RetireFinished();

  const bool crowded = core_.graph.unretired() > kCrowdedWindows * options_.window;
  if (run.footprint && (ended || (expanded && !crowded))) LeaveLine(run, pending);

  // A cancelled run need not wait to be reported until its skipped tasks have had their turn.
  if (run.on_done && (ended || stopped)) {
    RunReport report = core_.FinalReport(run);
    if (!ended) KeepFirst(report.failure, run.cancellation);
    pending.reports.emplace_back(std::exchange(run.on_done, nullptr), std::move(report));
  }
  if (!ended) return;
  runs_.erase(entry);
  open_runs_.store(runs_.size());
}

void Runtime::Expand(Run& run, PendingWork& pending) {
  const int64_t room = options_.window - run.unfinished.fetch_add(kExpanding);
  int64_t added = 0;
  if (run.cancelled.load()) {
    // Like any task of a cancelled run this one is skipped, which fails what it writes.
    added += AddTask(run, OverwriteHulls(*run.footprint), pending);
    EndExpansion(run);
  }
  while (run.phase == Run::Phase::kExpanding && added < room && !run.suspended.load()) {
    Call* call = run.expander->Next();
    if (call == nullptr) {
      EndExpansion(run);
      run.expander.reset();
      break;
    }
    added += AddTask(run, std::move(*call), pending);
  }
  core_.Rank(run, [&](Task* task) { Place(task, pending); });
  const int64_t unfinished = run.unfinished.fetch_add(added - kExpanding) + added - kExpanding;
  if (run.phase == Run::Phase::kExpanding && unfinished <= options_.window / 2 &&
      !run.suspended.load()) {
    pending.due.push_back(run.id);
  }
}

int64_t Runtime::AddTask(Run& run, Call&& call, PendingWork& pending) {
  if (const bool record = run.dot != nullptr && !run.dot->full(); record != run.recording) {
    run.recording = record;
    core_.graph.KeepHistory(record);
  }
  if (call.action != nullptr && call.action->suspends_stream) run.suspended.store(true);
  return core_.Add(run, std::move(call), [&](Task* task) { Place(task, pending); });
}

void Runtime::EndExpansion(Run& run) {
  run.phase = Run::Phase::kExpanded;
  if (std::exchange(run.recording, false)) core_.graph.KeepHistory(false);
}

void Runtime::LeaveLine(Run& run, PendingWork& pending) {
  for (const RunId next : admission_.Leave(run.id, *run.footprint)) {
    runs_.at(next)->phase = Run::Phase::kExpanding;
    pending.due.push_back(next);
  }
  run.footprint.reset();
}

}  // namespace hetd::scheduler
