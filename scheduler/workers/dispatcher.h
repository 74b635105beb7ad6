// Takes ready tasks and hands them to workers. It makes each device's offer from the cost model,
// the queues and where the tiles lie, and the run's policy chooses among them.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "scheduler/device/lease.h"
#include "scheduler/graph/task.h"
#include "scheduler/memory/coherence.h"
#include "scheduler/placement/cost_model.h"
#include "scheduler/placement/explanation.h"
#include "scheduler/placement/policy.h"
#include "scheduler/workers/backlog.h"
#include "scheduler/workers/worker_queues.h"

namespace hetd::scheduler {

// A task that is sure to run on the host goes straight to a worker's queue, and takes no shared
// lock. Any other is assigned to one device's backlog.
//
// Thread-safe. A Pop that is ordered after a Push by sequentially consistent operations sees it.
class Dispatcher {
 public:
  // Whom to wake: this worker, or failing that another of these devices.
  struct Target {
    int worker;
    DeviceSet devices;
  };

  // A null lease holds everything. All must outlive the dispatcher.
  Dispatcher(absl::Span<Device* const> devices, CostModel& model, Coherence& coherence,
             const Lease* lease, std::function<double()> clock);

  // `releaser` is the worker that made the task ready, or kNoWorker.
  Target Push(Task& task, int releaser);
  // The same for a follower, if it belongs on the device of its leads.
  std::optional<Target> Follow(Task& task, int releaser);
  // The worker's next task, or null.
  Task* Pop(int worker);
  // For every task that came from Pop, once it has run or been skipped. Like Review, it returns the
  // devices that have been given work.
  DeviceSet Ended(Task& task, int device);

  // Between those two, on an accelerator: the task has its tiles.
  void MarkLaunched(const Task& task, int device);
  // After Pop gave an accelerator's worker an assigned task: it has queued it, or let it go.
  void MarkIssued(int device);
  // Whether more work is on its way to the accelerator's queues.
  enum class Supply : uint8_t { kNone, kToPop, kInHand };
  Supply SupplyOf(int device);
  // Whether another of the device's workers might find something to Pop or to Prefetch.
  bool HasWorkFor(int device) const {
    return Has(inviting_.load() | with_unfetched_.load(), device);
  }

  // Starts fetching the tiles of the device's next task. False if there is none to fetch.
  bool Prefetch(int device);

  // Reads the lease, and moves the tasks that would now be better off elsewhere. Call it when the
  // lease has changed, and every few milliseconds while has_backlog(), since a task may overrun.
  DeviceSet Review();
  DeviceSet backlogged() const { return with_queued_.load(); }
  bool has_backlog() const { return with_queued_.load() != 0; }
  // After the tasks' paths have changed.
  void Reorder();

  WorkerQueues& queues() { return queues_; }

 private:
  using Offers = absl::InlinedVector<Offer, 12>;

  // The devices to ask for offers, and why they are no more.
  std::pair<DeviceSet, Reason> Shortlist(const Task& task) const;
  int DueForTrial(const Task& task, DeviceSet left_out);
  Offers OffersFor(const Task& task, DeviceSet devices, double now);
  Backlog::Entry EntryFor(Task& task, const Offer& offer) const;

  // With the lock held.
  int Assign(Task& task, DeviceSet devices, Reason reason, double now);
  DeviceSet Rebalance(double now);
  bool Steal(int thief, int victim, double now);
  bool NeedsWork(int device) const;
  bool MayStartNext(int device) const;
  Task* StartNext(int device);
  bool MayFetchNext(int device) const;
  void Publish();

  CostModel& model_;
  Coherence& coherence_;
  const Lease* const lease_;
  const std::function<double()> clock_;
  WorkerQueues queues_;

  std::mutex mutex_;
  std::vector<Backlog> backlogs_;
  // What workers read without the lock.
  alignas(64) std::atomic<DeviceSet> with_queued_ = 0;
  std::atomic<DeviceSet> inviting_ = 0;
  std::atomic<DeviceSet> with_unfetched_ = 0;
};

}  // namespace hetd::scheduler
