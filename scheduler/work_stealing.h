// Work stealing with priorities and locality.
#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <queue>
#include <vector>

#include "absl/types/span.h"
#include "scheduler/policy.h"
#include "scheduler/spin_lock.h"

namespace hetd::scheduler {

// A task is queued on the device that holds its data, with the worker that released it if that is
// one of them. A worker takes from its own queue unless a sibling on its device shows a higher
// priority, and steals from another device, which moves data, only when its own has nothing.
class WorkStealing final : public Policy {
 public:
  explicit WorkStealing(absl::Span<const int> workers_per_device);

  int Push(const ReadyTask& task, int home, int releaser) override;
  Task* Pop(int worker) override;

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

    alignas(64) SpinLock lock;
    std::vector<Heap> heaps;

    void Publish();
    Task* TakeFor(int thief_device);
  };

  int ChooseWorker(DeviceSet devices, int home, int releaser);
  // The queue in [first, end) with the best offer for `device`, searching from `start`; or null.
  WorkerQueue* BestOffer(int first, int end, int start, int device);

  std::vector<WorkerQueue> queues_;
  std::vector<int> first_worker_;  // By device, with the total at the end.
  alignas(64) std::atomic<uint32_t> turn_ = 0;
};

}  // namespace hetd::scheduler
