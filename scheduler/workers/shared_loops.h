// The loops that tasks have offered to their device's other workers.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "scheduler/memory/page_homes.h"
#include "scheduler/operation/team.h"
#include "scheduler/workers/worker_set.h"
#include "scheduler/workers/worker_tree.h"

namespace hetd::scheduler {

class SharedLoop {
 public:
  // Those of Team::Share and of Team::Recruit.
  enum Kind : uint8_t { kOrdinary, kUrgent };

  // `parts` has the chunks of each NUMA node, or all in one. `workers` are the device's.
  SharedLoop(Kind kind, absl::Span<const PageHomes::Range> parts, int workers, Team::Body body,
             const std::atomic<bool>& stop);

  Kind kind() const { return kind_; }
  int64_t Unclaimed() const;
  bool HasWork() const { return Unclaimed() > 0 && !stop_.load(); }
  // Claims and runs chunks, for as long as there are any and `may_go_on` holds. Those of the
  // worker's own node come first.
  void Work(int node, absl::FunctionRef<bool()> may_go_on);

 private:
  struct alignas(64) Part {
    std::atomic<int64_t> next;
    int64_t end;
  };

  const Kind kind_;
  const int workers_;
  const Team::Body body_;
  const std::atomic<bool>& stop_;
  absl::FixedArray<Part, 2> parts_;
};

// Each worker has a slot for one loop of each kind, so forking and joining take no lock.
// Thread-safe, and sequentially consistent.
class SharedLoops {
 public:
  struct Visit {
    SharedLoop* loop = nullptr;
    int owner = kNoWorker;
  };

  // The tree must outlive it.
  explicit SharedLoops(const WorkerTree& tree);

  // On the owner's thread. Offer fails if that is within another loop of the kind. Withdraw returns
  // when no helper uses the loop any more.
  bool Offer(int owner, SharedLoop& loop);
  void Withdraw(int owner, const SharedLoop& loop);

  // The nearest loop of this kind on the worker's device that has work, if any. It stays alive
  // until Leave.
  Visit Join(int worker, SharedLoop::Kind kind);
  void Leave(const Visit& visit);

  // Whether Join might find one. It only reads.
  bool IsOffered(int device, SharedLoop::Kind kind) const {
    return offered_[kind].First(tree_.WorkersOf(device)) != kNoWorker;
  }

 private:
  // It outlasts its loops, so a helper can count itself in before it looks for one.
  struct alignas(64) Slot {
    std::atomic<SharedLoop*> loop = nullptr;
    std::atomic<int> helpers = 0;
  };

  static void Release(Slot& slot);

  const WorkerTree& tree_;
  std::vector<std::array<Slot, 2>> slots_;  // By worker and kind.
  std::array<WorkerSet, 2> offered_;        // By kind: the owners of loops that may have work.
};

}  // namespace hetd::scheduler
