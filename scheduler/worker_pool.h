// A thread for each worker of each device. While they are leased they take tasks from the
// dispatcher, or else help with shared loops. They spin briefly when there is neither, and then
// sleep.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/types/span.h"
#include "scheduler/device.h"
#include "scheduler/dispatcher.h"
#include "scheduler/lease.h"
#include "scheduler/shared_loops.h"

namespace hetd::scheduler {

class WorkerPool {
 public:
  using Execute = std::function<void(Task* task, int worker)>;

  // A null lease holds everything. All the arguments must outlive the pool.
  WorkerPool(absl::Span<Device* const> devices, Dispatcher& dispatcher, const Lease* lease,
             Execute execute);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool() { Stop(); }

  // Waits for the tasks that are running. Those that are queued never run.
  void Stop();

  // After a Push: wakes `preferred`, or else the nearest sleeper on one of `devices`.
  void WakeOne(int preferred, DeviceSet devices);
  // Wakes every leased worker of these devices, so that each looks for work.
  void WakeAll(DeviceSet devices = kAllDevices);

  // Team::Share, for the task that `worker` is running. Returns whether every chunk ran.
  bool Share(int worker, int64_t chunks, Team::Body body, const std::atomic<bool>& stop);

 private:
  struct alignas(64) Worker {
    int device = 0;
    int index_in_device = 0;
    std::atomic<bool> asleep = false;
    std::mutex mutex;
    std::condition_variable woken;
    std::thread thread;
  };

  void Work(int index);
  Task* Poll(int index);
  Task* Sleep(int index);
  void Help(int index, SharedLoop& loop);
  void Park(const Worker& worker, const SharedLoop& loop);
  void Unpark();
  bool Wake(Worker& worker);
  bool IsLeased(const Worker& worker) const {
    return lease_ == nullptr || lease_->Holds(worker.device, worker.index_in_device);
  }

  absl::Span<Device* const> devices_;
  Dispatcher& dispatcher_;
  const Lease* lease_;
  Execute execute_;
  std::vector<Worker> workers_;
  SharedLoops loops_;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> parked_ = 0;  // Workers that have lost their lease within a loop of their own.
  std::mutex parking_;
  std::condition_variable unparked_;
  alignas(64) std::atomic<int> sleepers_ = 0;
};

}  // namespace hetd::scheduler
