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
    bool is_spared = false;
  };

  // For a loop that has been timed before.
  struct Pace {
    // The parts belong to runs of neighbouring workers, and not to NUMA nodes. A worker then has
    // the same chunks every time, and finds their data in its own cache.
    bool is_by_worker = false;
    // In chunks, once a worker has seen that they are still quick.
    int64_t least_claim = 1;
    int64_t usual_claim = 1;
    // The most threads that it is worth waking.
    int threads = std::numeric_limits<int>::max();
    // The worker on the client's core, which only the client wakes. It leaves so many chunks of
    // each other part, so that the client has its core again by the time that they are done.
    int spared = kNoWorker;
    int64_t left_by_spared = 0;
  };

  // `parts` has the chunks of each NUMA node, or all in one. `workers` are the device's.
  SharedLoop(Kind kind, absl::Span<const PageHomes::Range> parts, int workers, Team::Body body,
             const std::atomic<bool>& stop, const std::optional<Pace>& pace = std::nullopt);

  Kind kind() const { return kind_; }
  int64_t Unclaimed() const;
  bool HasWork() const;
  bool HasWorkFor(Place place) const;
  // Claims and runs chunks, for as long as there are any and `may_go_on` holds. Those of the
  // worker's own part come first.
  void Work(Place place, absl::FunctionRef<bool()> may_go_on);

  // How many more threads it could use.
  int64_t HelpersWanted() const {
    return std::min<int64_t>(Unclaimed(), pace_.threads - threads_.load(std::memory_order_relaxed));
  }
  // The time that threads have spent on the chunks of an ordinary loop, once they have left it.
  double busy_seconds() const { return busy_seconds_.load(std::memory_order_relaxed); }
  int spared() const { return spared_.load(); }
  // Once its owner cannot be counted on to finish it.
  void SpareNobody() { spared_.store(kNoWorker); }

 private:
  struct alignas(64) Part {
    std::atomic<int64_t> next;
    int64_t end;
  };

  int PartOf(Place place) const;
  // How many of that part's chunks the worker may still claim.
  int64_t LeftFor(Place place, int part) const;

  const Kind kind_;
  const int workers_;
  const Team::Body body_;
  const std::atomic<bool>& stop_;
  const Pace pace_;
  std::atomic<int> spared_ = pace_.spared;
  absl::FixedArray<Part, 16> parts_;
  alignas(64) std::atomic<int> threads_ = 0;  // That have run any chunk.
  std::atomic<double> busy_seconds_ = 0;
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

  // The nearest loop of this kind on the worker's device that has work for it, if any. It stays
  // alive until Leave.
  Visit Join(int worker, SharedLoop::Kind kind);
  SharedLoop::Place PlaceIn(const SharedLoop& loop, int worker) const {
    return {tree_.NodeOf(worker), worker - tree_.WorkersOf(tree_.DeviceOf(worker)).first,
            worker == loop.spared()};
  }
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
