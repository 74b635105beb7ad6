// The loops that tasks have offered to their device's other workers.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <optional>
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

  // Where a worker is in its device.
  struct Place {
    int node;
    int worker;
  };

  // For a loop that has been timed before.
  struct Pace {
    // The parts belong to runs of neighbouring workers, and not to NUMA nodes. A worker then has
    // the same chunks every time, and finds their data in its own cache.
    bool is_by_worker = false;
    // In chunks.
    int64_t least_claim = 1;
    int64_t first_claim = 1;
    // The most threads that it is worth waking, and a worker that is not to be one of them.
    int threads = std::numeric_limits<int>::max();
    int spared = kNoWorker;
  };

  // `parts` has the chunks of each NUMA node, or all in one. `workers` are the device's.
  SharedLoop(Kind kind, absl::Span<const PageHomes::Range> parts, int workers, Team::Body body,
             const std::atomic<bool>& stop, const std::optional<Pace>& pace = std::nullopt);

  Kind kind() const { return kind_; }
  int64_t Unclaimed() const;
  bool HasWork() const;
  // Claims and runs chunks, for as long as there are any and `may_go_on` holds. Those of the
  // worker's own part come first.
  void Work(Place place, absl::FunctionRef<bool()> may_go_on);

  // The threads that have run any chunk, and how many more could.
  int threads() const { return threads_.load(std::memory_order_relaxed); }
  int64_t HelpersWanted() const {
    return std::min<int64_t>(Unclaimed(), pace_.threads - threads());
  }
  int spared() const { return pace_.spared; }

 private:
  struct alignas(64) Part {
    std::atomic<int64_t> next;
    int64_t end;
  };

  const Kind kind_;
  const int workers_;
  const Team::Body body_;
  const std::atomic<bool>& stop_;
  const Pace pace_;
  absl::FixedArray<Part, 16> parts_;
  alignas(64) std::atomic<int> threads_ = 0;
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
