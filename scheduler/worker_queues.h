// A queue for each worker, with stealing: for the tasks that need no choice of device.
#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <queue>
#include <vector>

#include "absl/types/span.h"
#include "scheduler/device.h"
#include "scheduler/lease.h"
#include "scheduler/spin_lock.h"

namespace hetd::scheduler {

struct Task;

struct ReadyTask {
  Task* task;
  int64_t priority;
  uint64_t serial;    // Its place in program order.
  DeviceSet devices;  // Those that may run it: at least one.
};

// A task is queued with the worker that released it, whose cache has its inputs. A worker takes
// from its own queue unless a sibling on its device shows a higher priority. Among equals it robs
// its own NUMA node first, and another device only when its own has nothing.
//
// Thread-safe. A Pop that is ordered after a Push by sequentially consistent operations sees it.
class WorkerQueues {
 public:
  static constexpr int64_t kAnyPriority = std::numeric_limits<int64_t>::min();

  explicit WorkerQueues(absl::Span<Device* const> devices);

  // Returns the worker that had best run it. Any other that may run it can Pop it too.
  int Push(const ReadyTask& task, int releaser);
  // The worker's next task, or null if it may run none of at least that priority.
  Task* Pop(int worker, int64_t least = kAnyPriority);

  // Returns how many of the device's workers the lease holds. Null holds all.
  int ReadLease(int device, const Lease* lease);

  int DeviceOf(int worker) const { return queues_[worker].device; }
  int FirstWorker(int device) const { return first_worker_[device]; }

 private:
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

  struct WorkerQueue {
    // What others read without the lock. Written only on change, so the line stays shared.
    alignas(64) std::atomic<DeviceSet> offered_to = 0;
    std::atomic<int64_t> top_priority = 0;
    int device = 0;
    int node = 0;

    alignas(64) SpinLock lock;
    std::vector<Heap> heaps;

    void Publish();
    Task* TakeFor(int thief_device);
  };

  int ChooseWorker(DeviceSet devices, int releaser);
  // The queue in [first, end) with the best offer for `thief`; or null.
  WorkerQueue* BestOffer(int first, int end, int thief);

  std::vector<WorkerQueue> queues_;
  std::vector<int> first_worker_;  // By device, with the total at the end.
  alignas(64) std::atomic<uint32_t> turn_ = 0;
};

}  // namespace hetd::scheduler
