#include "scheduler/workers/shared_loops.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/rounding.h"
#include "scheduler/workers/worker_tuning.h"

namespace hetd::scheduler {
namespace {

using Clock = std::chrono::steady_clock;

}  // namespace

SharedLoop::SharedLoop(Kind kind, absl::Span<const PageHomes::Range> parts, int workers,
                       Team::Body body, const std::atomic<bool>& stop,
                       const std::optional<Pace>& pace)
    : kind_(kind),
      workers_(workers),
      body_(body),
      stop_(stop),
      pace_(pace.value_or(Pace())),
      parts_(parts.size()) {
  for (size_t i = 0; i < parts.size(); ++i) {
    parts_[i].next.store(parts[i].first, std::memory_order_relaxed);
    parts_[i].end = parts[i].end;
  }
}

int64_t SharedLoop::Unclaimed() const {
  int64_t left = 0;
  for (const Part& part : parts_) left += std::max<int64_t>(part.end - part.next.load(), 0);
  return left;
}

bool SharedLoop::HasWork() const {
  const auto has_work = [](const Part& part) { return part.next.load() < part.end; };
  return std::ranges::any_of(parts_, has_work) && !stop_.load();
}

int SharedLoop::PartOf(Place place) const {
  const auto parts = static_cast<int>(parts_.size());
  return pace_.is_by_worker ? place.worker * parts / workers_ : place.node % parts;
}

int64_t SharedLoop::LeftFor(Place place, int part) const {
  const int64_t left = parts_[part].end - parts_[part].next.load(std::memory_order_relaxed);
  return place.is_spared && part != PartOf(place) ? left - pace_.left_by_spared : left;
}

bool SharedLoop::HasWorkFor(Place place) const {
  if (!place.is_spared) return HasWork();
  for (int part = 0; part < std::ssize(parts_); ++part) {
    if (LeftFor(place, part) > 0) return !stop_.load();
  }
  return false;
}

void SharedLoop::Work(Place place, absl::FunctionRef<bool()> may_go_on) {
  const auto parts = static_cast<int>(parts_.size());
  const int rivals = pace_.is_by_worker ? CeilDiv(workers_, parts) : workers_;
  Clock::time_point before = Clock::now();
  const absl::Cleanup count_time = [&, start = before] {
    const std::chrono::duration<double> busy = before - start;
    if (before != start) busy_seconds_.fetch_add(busy.count(), std::memory_order_relaxed);
  };
  int64_t wanted = 1, least = 1;
  bool is_counted = false;
  for (int i = 0; i < parts; ++i) {
    const int at = (PartOf(place) + i) % parts;
    Part& part = parts_[at];
    for (int64_t left; (left = LeftFor(place, at)) > 0;) {
      if (stop_.load() || !may_go_on()) return;
      // Claims shrink towards the end, so that the workers finish together.
      const int64_t count = std::max(std::min(left / (2 * rivals), wanted), least);
      const int64_t first = part.next.fetch_add(count);
      if (first >= part.end) break;
      if (!std::exchange(is_counted, true)) threads_.fetch_add(1, std::memory_order_relaxed);
      body_(first, std::min(first + count, part.end));
      if (kind_ == kUrgent) continue;

      const Clock::time_point now = Clock::now();
      const bool was_quick = now - before < kClaimTime;
      wanted = was_quick ? std::max(2 * count, pace_.usual_claim) : std::max<int64_t>(count / 2, 1);
      least = was_quick ? pace_.least_claim : 1;
      before = now;
    }
  }
}

SharedLoops::SharedLoops(const WorkerTree& tree)
    : tree_(tree),
      slots_(tree.workers()),
      offered_{WorkerSet(tree.workers()), WorkerSet(tree.workers())} {}

bool SharedLoops::Offer(int owner, SharedLoop& loop) {
  Slot& slot = slots_[owner][loop.kind()];
  if (slot.loop.load(std::memory_order_relaxed) != nullptr) return false;
  slot.loop.store(&loop, std::memory_order_release);
  offered_[loop.kind()].Insert(owner);
  return true;
}

// The owner empties the slot and then reads the count, while a helper counts itself and then reads
// the slot. So one of the two sees the other.
void SharedLoops::Withdraw(int owner, const SharedLoop& loop) {
  Slot& slot = slots_[owner][loop.kind()];
  offered_[loop.kind()].Erase(owner);
  slot.loop.store(nullptr);
  Clock::time_point limit;
  for (int helpers; (helpers = slot.helpers.load()) != 0;) {
    const Clock::time_point now = Clock::now();
    if (limit == Clock::time_point()) limit = now + kSpinForHelpers;
    if (now >= limit) slot.helpers.wait(helpers);
  }
}

SharedLoops::Visit SharedLoops::Join(int worker, SharedLoop::Kind kind) {
  for (int owner; (owner = tree_.Nearest(worker, offered_[kind])) != kNoWorker;) {
    Slot& slot = slots_[owner][kind];
    slot.helpers.fetch_add(1);
    SharedLoop* const loop = slot.loop.load();
    if (loop == nullptr) {
      Release(slot);
      continue;
    }
    if (loop->HasWorkFor(PlaceIn(*loop, worker))) return {loop, owner};
    const bool is_for_others = loop->HasWork();
    Leave({loop, owner});
    if (is_for_others) break;
  }
  return {};
}

// The owner cannot offer another loop until this helper has gone, so the bit is still this loop's.
void SharedLoops::Leave(const Visit& visit) {
  const SharedLoop::Kind kind = visit.loop->kind();
  if (!visit.loop->HasWork()) offered_[kind].Erase(visit.owner);
  Release(slots_[visit.owner][kind]);
}

void SharedLoops::Release(Slot& slot) {
  if (slot.helpers.fetch_sub(1) == 1) slot.helpers.notify_one();
}

}  // namespace hetd::scheduler
