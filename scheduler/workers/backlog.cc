#include "scheduler/workers/backlog.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "scheduler/graph/run.h"

namespace hetd::scheduler {

Backlog::Urgency Backlog::UrgencyOf(const Task& task) {
  return {task.call.order.priority, -static_cast<int64_t>(task.run->id),
          task.path.load(std::memory_order_relaxed), -static_cast<int64_t>(task.serial)};
}

void Backlog::Add(const Entry& entry) {
  queued_.insert(std::ranges::upper_bound(queued_, entry.urgency, {}, &Entry::urgency), entry);
  load_ += entry.load;
  transfer_ += entry.transfer;
  for (const auto& [tile, access] : entry.task->call.operands) {
    if (access == Access::kRead) ++reads_[KeyOf(tile)];
  }
}

Backlog::Entry Backlog::Unqueue(size_t place) {
  const Entry entry = queued_[place];
  queued_.erase(queued_.begin() + place);
  load_ = queued_.empty() ? 0 : load_ - entry.load;
  transfer_ = queued_.empty() ? 0 : transfer_ - entry.transfer;
  return entry;
}

void Backlog::ForgetReads(const Task& task) {
  for (const auto& [tile, access] : task.call.operands) {
    if (access == Access::kRead && --reads_[KeyOf(tile)] == 0) reads_.erase(KeyOf(tile));
  }
}

Backlog::Entry Backlog::Remove(size_t place) {
  ForgetReads(*queued_[place].task);
  return Unqueue(place);
}

Task* Backlog::Start(size_t place, bool is_stalled, double now) {
  if (running_.empty()) progress_ = now;
  ++in_hand_;
  running_.emplace_back(Unqueue(place)).is_stalled = is_stalled;
  return running_.back().task;
}

Backlog::Entry Backlog::End(const Task& task, double now) {
  ForgetReads(task);
  progress_ = now;
  const auto place = std::ranges::find(running_, &task, &Entry::task);
  const Entry entry = *place;
  running_.erase(place);
  return entry;
}

void Backlog::MarkLaunched(const Task& task) {
  Entry& entry = *std::ranges::find(running_, &task, &Entry::task);
  entry.is_stalled = false;
  entry.transfer = 0;
}

double Backlog::Launched() const {
  double load = 0;
  for (const Entry& entry : running_) load += entry.is_stalled ? 0 : entry.load;
  return load;
}

float Backlog::LongestPath() const {
  float longest = queued_.empty() ? 0 : queued_.back().urgency.path;
  for (const Entry& entry : running_) longest = std::max(longest, entry.urgency.path);
  return longest;
}

// What has overrun is expected to take as long again as it has overrun by.
double Backlog::Remaining(double now) const {
  if (running_.empty()) return 0;
  double load = 0, transfer = 0;
  for (const Entry& entry : running_) {
    load += entry.load;
    transfer += entry.transfer;
  }
  return std::abs(std::max(load, transfer + running_.back().load) - (now - progress_));
}

void Backlog::Describe(const Urgency& urgency, int lanes, double now, Offer& offer) const {
  const auto ahead = std::ranges::upper_bound(queued_, urgency, {}, &Entry::urgency);
  // Add up whichever side is shorter.
  const bool few_behind = ahead - queued_.begin() < queued_.end() - ahead;
  double load = 0, transfer = 0;
  for (auto entry = few_behind ? queued_.begin() : ahead;
       entry != (few_behind ? ahead : queued_.end()); ++entry) {
    load += entry->load;
    transfer += entry->transfer;
  }
  offer.tasks = static_cast<int>(queued_.size() + running_.size());
  offer.has_queue = !queued_.empty();
  const bool has_free_lane = std::ssize(running_) + (queued_.end() - ahead) < lanes;
  offer.wait = has_free_lane ? 0 : Remaining(now) + (few_behind ? load_ - load : load);
  offer.link_wait = few_behind ? transfer_ - transfer : transfer;
  for (const Entry& entry : running_) offer.link_wait += entry.transfer;
}

void Backlog::Revise(absl::FunctionRef<void(Entry&)> change) {
  load_ = transfer_ = 0;
  for (Entry& entry : queued_) {
    change(entry);
    load_ += entry.load;
    transfer_ += entry.transfer;
  }
  std::ranges::sort(queued_, {}, &Entry::urgency);
}

void Backlog::MarkRefused(const Task& task) {
  const auto entry = std::ranges::find(queued_.rbegin(), queued_.rend(), &task, &Entry::task);
  if (entry != queued_.rend()) entry->was_refused = true;
}

void Backlog::MarkNextFetched() { transfer_ -= std::exchange(queued_.back().transfer, 0); }

}  // namespace hetd::scheduler
