#include "scheduler/graph/meter.h"

#include <algorithm>

#include "scheduler/graph/run.h"
#include "scheduler/placement/binding.h"

namespace hetd::scheduler {

void Meter::Shared::Advance(double now) {
  const double passed = std::max(now - time, 0.0);
  time = std::max(now, time);
  if (computing > 0) {
    busy_by_weight += passed / weights;
  } else if (fetching > 0) {
    stall_each += passed / fetching;
  }
}

bool Meter::IsShared(const Watch& watch) const {
  return watch.device != model_.host() || watch.task.call.kernel->uses_team;
}

void Meter::Fetch(Watch& watch, double now) {
  watch.fetch = now;
  if (!IsShared(watch)) return;
  model_.NoteUse(watch.device);
  Shared& shared = devices_[watch.device];
  const std::lock_guard lock(shared.mutex);
  shared.Advance(now);
  if (shared.fetching++ == 0) shared.stall_each = 0;
  watch.mark = shared.stall_each;
}

void Meter::Start(Watch& watch, const Coherence::Hold& hold, double now) {
  Task& task = watch.task;
  watch.start = now;
  if (const auto& link = hold.only_link()) {
    model_.LearnTransfer(link->first, link->second, static_cast<double>(hold.bytes_copied()),
                         now - watch.fetch);
  }
  if (!IsShared(watch)) {
    task.stalled = (now - watch.fetch) / model_.info(watch.device).workers;
    return;
  }
  if (!hold.queued_behind().empty() && hold.bytes_copied() > 0) {
    watch.copying =
        model_.Transfer(kHostSpace, watch.device, static_cast<double>(hold.bytes_copied()));
  }
  watch.weight = model_.Seconds(*task.binding->costs, task.work, watch.device) + watch.copying;
  Shared& shared = devices_[watch.device];
  const std::lock_guard lock(shared.mutex);
  shared.Advance(now);
  --shared.fetching;
  task.stalled = shared.stall_each - watch.mark;
  if (shared.computing++ == 0) shared.weights = shared.busy_by_weight = 0;
  shared.weights += watch.weight;
  watch.mark = shared.busy_by_weight;
  task.is_first_use = watch.device != model_.host() && !shared.has_run.contains(task.call.kernel);
}

void Meter::Launched(const Watch& watch, double now) {
  if (!watch.task.is_first_use) return;
  Shared& shared = devices_[watch.device];
  const std::lock_guard lock(shared.mutex);
  shared.has_run.insert(watch.task.call.kernel);
  shared.compiled = now;
}

std::optional<double> Meter::End(Watch& watch, double now) {
  Task& task = watch.task;
  if (Trace* trace = task.run->trace.get()) {
    trace->AddTask({task.call.kernel, task.index, watch.device, watch.worker,
                    std::max(watch.fetch, watch.not_before),
                    std::max(watch.start, watch.not_before), now});
  }
  if (!IsShared(watch)) {
    task.busy = (now - watch.start) / model_.info(watch.device).workers;
    return now - watch.start;
  }
  Shared& shared = devices_[watch.device];
  const std::lock_guard lock(shared.mutex);
  shared.Advance(now);
  --shared.computing;
  shared.weights -= watch.weight;
  const double each = shared.busy_by_weight - watch.mark;
  task.busy = (watch.weight - watch.copying) * each;
  task.stalled += watch.copying * each;
  if (!task.is_first_use) {
    const bool is_clean = watch.copying == 0 && watch.start >= shared.compiled;
    return is_clean ? std::optional(task.busy) : std::nullopt;
  }
  shared.has_run.insert(task.call.kernel);
  return std::nullopt;
}

}  // namespace hetd::scheduler
