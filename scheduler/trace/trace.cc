#include "scheduler/trace/trace.h"

namespace hetd::scheduler {

bool Trace::HasRoom() {
  if (spans_.tasks.size() + spans_.transfers.size() < kMostSpans) return true;
  ++spans_.dropped;
  return false;
}

void Trace::AddTask(const TaskSpan& span) {
  NoteArrivals();
  const std::lock_guard lock(mutex_);
  if (HasRoom()) spans_.tasks.push_back(span);
}

void Trace::AddTransfer(int from, int to, int64_t bytes, std::shared_ptr<Event> arrival) {
  const std::lock_guard lock(mutex_);
  if (!HasRoom()) return;
  under_way_.emplace_back(spans_.transfers.size(), std::move(arrival));
  spans_.transfers.push_back({from, to, bytes, clock_(), 0});
}

void Trace::NoteArrivals() {
  const std::lock_guard lock(mutex_);
  std::erase_if(under_way_, [this](const auto& transfer) {
    if (!transfer.second->Poll().value_or(true)) return false;
    spans_.transfers[transfer.first].end = clock_();
    return true;
  });
}

Trace::Spans Trace::Take() {
  const std::lock_guard lock(mutex_);
  for (const auto& transfer : under_way_) spans_.transfers[transfer.first].end = clock_();
  under_way_.clear();
  return std::exchange(spans_, {});
}

}  // namespace hetd::scheduler
