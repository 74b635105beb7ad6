// The threads of the devices' workers. While they are leased they take tasks from the dispatcher,
// or else help with shared loops, or else look in the inbox. They spin briefly when there is
// nothing, and then sleep. A worker's thread starts when it is first woken, so a job has no more
// than it has had work for.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

#include "absl/types/span.h"
#include "scheduler/device/device.h"
#include "scheduler/device/lease.h"
#include "scheduler/workers/dispatcher.h"
#include "scheduler/workers/inbox.h"
#include "scheduler/workers/shared_loops.h"
#include "scheduler/workers/thread_starter.h"
#include "scheduler/workers/worker_set.h"
#include "scheduler/workers/worker_tree.h"

namespace hetd::scheduler {

class WorkerPool {
 public:
  using Execute = std::function<void(Task* task, int worker)>;

  // A null lease holds everything, and the inbox may be null too. All the arguments must outlive
  // the pool.
  WorkerPool(absl::Span<Device* const> devices, Dispatcher& dispatcher, const Lease* lease,
             Inbox* inbox, Execute execute);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool() { Stop(); }

  // Waits for the tasks that are running. Those that are queued never run.
  void Stop();

  // After a Push: wakes `preferred`, or else the nearest sleeper on one of `devices`. Both of these
  // go by the lease as the dispatcher last reviewed it.
  void WakeOne(int preferred, DeviceSet devices);
  // Wakes the leased sleeper nearest to `index` on its device, but not `spared`. Returns whether
  // there was one.
  bool WakeNearest(int index, int spared = kNoWorker);
  // Sets the leased workers of these devices to whatever work there is for them.
  void WakeAll(DeviceSet devices = kAllDevices);

  // Runs a loop on the calling thread, which is a worker's, and on those that join it. `start`
  // runs first, once the loop has been offered.
  void Share(SharedLoop& loop, absl::FunctionRef<void()> start);

  // The worker whose thread this is, or kNoWorker.
  int CurrentWorker() const;
  bool IsLeased(int worker) const {
    const Worker& of = workers_[worker];
    return lease_ == nullptr || lease_->Holds(of.device, of.index_in_device);
  }
  const WorkerTree& tree() const { return tree_; }
  const Lease* lease() const { return lease_; }

 private:
  struct alignas(64) Worker {
    int device = 0;
    int index_in_device = 0;
    Inbox* inbox = nullptr;  // For the host's.
    std::atomic<bool> has_thread = false;
    Bell own_bell;
    Bell* bell = &own_bell;
  };

  void Work(int index);
  Task* Poll(int index);
  Task* Sleep(int index);
  bool Help(int index, SharedLoop::Kind kind);
  void Park(int index, const SharedLoop& loop);
  void Unpark();

  bool HasWork(int index);
  bool HasSleeper(int device) const;
  void WakeNear(int index, int64_t count, int spared = kNoWorker);
  bool Wake(int index);

  absl::Span<Device* const> devices_;
  Dispatcher& dispatcher_;
  const WorkerTree& tree_;
  const Lease* lease_;
  Execute execute_;
  std::vector<Worker> workers_;
  WorkerSet asleep_;  // With those that have no thread yet.
  SharedLoops loops_;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> parked_ = 0;  // Workers that have lost their lease within a loop of their own.
  std::mutex parking_;
  std::condition_variable unparked_;
  ThreadStarter starter_;
};

}  // namespace hetd::scheduler
