// A queue for each worker, with stealing: for the tasks that need no choice of device.
#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <queue>
#include <vector>

#include "absl/types/span.h"
#include "base/spin_lock.h"
#include "scheduler/device/device.h"
#include "scheduler/device/lease.h"
#include "scheduler/workers/worker_set.h"
#include "scheduler/workers/worker_tree.h"

namespace hetd::scheduler {

struct Task;

struct ReadyTask {
  Task* task;
  int64_t priority;
  uint64_t serial;    // Its place in program order.
  DeviceSet devices;  // Those that may run it: at least one.
};

// A task is queued on the NUMA node of the tile that it updates. There it stays with the worker
// that released it, whose cache has its inputs, unless that worker is releasing many.
//
// A worker takes a task of the highest priority on its device, and not much later in the program
// than the earliest of those. Among such tasks it takes the nearest: from its own queue, its cache,
// its node, and then the rest. It robs another device only when its own has nothing.
//
// No operation scans the queues. Each domain of the WorkerTree has a summary, which promises at
// least as much as any task below it. Push raises the summaries above its queue. Pop leaves them,
// and a worker that follows one in vain lowers it. So while all are busy, a Pop reads one shared
// line, which seldom changes, and a theft goes down one path of the tree.
//
// Thread-safe. A Pop that is ordered after a Push by sequentially consistent operations sees it.
class WorkerQueues {
 public:
  static constexpr int64_t kAnyPriority = std::numeric_limits<int64_t>::min();

  // What operations have cost, for whoever asks.
  struct Counters {
    int64_t locks = 0;
    int64_t queues = 0;     // Looked at, with or without their lock.
    int64_t summaries = 0;  // Likewise.
  };

  explicit WorkerQueues(absl::Span<Device* const> devices);

  // Returns the worker that had best run it. Any other that may run it can Pop it too.
  int Push(const ReadyTask& task, int releaser, Counters* effort = nullptr);
  // The worker's next task, or null if it may run none of at least that priority.
  Task* Pop(int worker, int64_t least = kAnyPriority, Counters* effort = nullptr);
  bool HasTaskFor(int worker);

  // Notes which of the device's workers the lease holds, and returns how many. Null holds all.
  // Tasks are dealt to those. One thread at a time calls it.
  int ReadLease(int device, const Lease* lease);
  const WorkerSet& leased() const { return leased_; }

  const WorkerTree& tree() const { return tree_; }
  int DeviceOf(int worker) const { return tree_.DeviceOf(worker); }
  int FirstWorker(int device) const { return tree_.WorkersOf(device).first; }

 private:
  // The first of some tasks, and the devices that may run any of them.
  struct Offer {
    bool RunsBefore(const Offer& other) const {
      return priority != other.priority ? priority > other.priority : serial < other.serial;
    }
    Offer With(const Offer& other) const;
    friend bool operator==(const Offer&, const Offer&) = default;

    int64_t priority = kAnyPriority;
    uint64_t serial = std::numeric_limits<uint64_t>::max();
    DeviceSet devices = 0;
  };

  // A domain's offer, which others read with no lock. It is exact for a queue.
  struct Summary {
    Offer Load() const;
    void Store(const Offer& offer);

    alignas(64) std::atomic<int64_t> priority = Offer().priority;
    std::atomic<uint64_t> serial = Offer().serial;
    std::atomic<DeviceSet> devices = 0;
    std::atomic<bool> is_being_lowered = false;
    alignas(64) SpinLock lock;  // For writing it, unless it is a queue's.
  };

  struct RunsLater {
    bool operator()(const ReadyTask& a, const ReadyTask& b) const {
      return a.priority != b.priority ? a.priority < b.priority : a.serial > b.serial;
    }
  };

  // The tasks that one set of devices may run, so that a thief never digs past what it cannot take.
  struct Heap {
    DeviceSet devices;
    std::priority_queue<ReadyTask, std::vector<ReadyTask>, RunsLater> tasks;
  };
  struct alignas(64) Heaps {
    Offer Best() const;

    SpinLock lock;  // Also for writing the queue's summary.
    std::vector<Heap> heaps;
  };

  // Where one releaser's next tasks go. Races only make the deal less even.
  struct alignas(64) Dealer {
    std::atomic<int> kept = 0;  // Since its last Pop.
    std::atomic<bool> is_dealing = false;
    std::atomic<bool> took_long_task = false;
    std::vector<std::atomic<int>> next;  // By node, and last for tasks with no home.
  };

  // A queue to take from, and the least priority to accept there.
  struct Victim {
    int queue = kNoWorker;
    int64_t least = kAnyPriority;
  };

  int ChooseWorker(const ReadyTask& task, int releaser);
  int Deal(Dealer& dealer, int device, int home, int releaser);

  Offer Look(int domain, Counters& effort) const;
  void Raise(int domain, const Offer& offer, Counters& effort);
  void Lower(int domain, Counters& effort);
  template <typename Test>
  int Descend(int domain, const Test& will_do, Counters& effort);
  Victim Find(int worker, int64_t least, Counters& effort);
  Victim FindElsewhere(int device, int64_t least, Counters& effort);
  Task* Take(Victim victim, int device);

  const WorkerTree tree_;
  WorkerSet leased_;
  std::vector<Summary> summaries_;  // By domain.
  std::vector<Heaps> queues_;       // By worker.
  std::vector<Dealer> dealers_;     // By worker, and then for all others, by device.
  alignas(64) std::atomic<uint32_t> turn_ = 0;
};

}  // namespace hetd::scheduler
