#include "scheduler/worker_pool.h"

#include <pthread.h>

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"

namespace hetd::scheduler {
namespace {

// About twice the cost of sleeping and being woken.
constexpr std::chrono::microseconds kSpinTime(100);
constexpr std::chrono::milliseconds kCancellationCheck(50);

}  // namespace

WorkerPool::WorkerPool(absl::Span<Device* const> devices, Dispatcher& dispatcher,
                       const Lease* lease, Execute execute)
    : devices_(devices),
      dispatcher_(dispatcher),
      lease_(lease),
      execute_(std::move(execute)),
      workers_(CountWorkers(devices)) {
  auto worker = workers_.begin();
  for (int device = 0; device < std::ssize(devices); ++device) {
    for (int i = 0; i < devices[device]->info().workers; ++i, ++worker) {
      worker->device = device;
      worker->index_in_device = i;
      if (lease != nullptr) lease->NoteAwake(device, true);
    }
  }
  for (int i = 0; i < std::ssize(workers_); ++i) {
    workers_[i].thread = std::thread(&WorkerPool::Work, this, i);
  }
}

void WorkerPool::Stop() {
  if (stopping_.exchange(true)) return;
  for (Worker& worker : workers_) Wake(worker);
  for (Worker& worker : workers_) worker.thread.join();
}

void WorkerPool::Work(int index) {
  const Worker& self = workers_[index];
  Device& device = *devices_[self.device];
  pthread_setname_np(pthread_self(),
                     absl::StrCat(device.info().name, "/", self.index_in_device).c_str());
  device.BindWorker(self.index_in_device);
  for (Device* host : devices_) {
    if (host->info().is_host && host != &device) host->BindNear(device.info());
  }

  for (Task* task = Sleep(index); !stopping_.load(std::memory_order_relaxed);) {
    if (task != nullptr) execute_(task, index);
    task = Poll(index);
    if (task == nullptr) task = Sleep(index);
  }
}

Task* WorkerPool::Poll(int index) {
  using Clock = std::chrono::steady_clock;
  for (Clock::time_point deadline;;) {
    if (!IsLeased(workers_[index])) {
      dispatcher_.Review();
      WakeAll();  // Tasks may have been left for this worker, with nobody else woken for them.
      return nullptr;
    }
    // A task of its own comes before helping, which ends in a wait for the last chunk. But a loop
    // that has lost its worker would hold up all that follows it.
    const bool is_urgent = parked_.load(std::memory_order_relaxed) > 0;
    if (Task* task = is_urgent ? nullptr : dispatcher_.Pop(index)) return task;
    if (SharedLoop* loop = loops_.Join(workers_[index].device)) {
      Help(index, *loop);
      deadline = {};
      continue;
    }
    if (Task* task = is_urgent ? dispatcher_.Pop(index) : nullptr) return task;
    if (dispatcher_.Prefetch(workers_[index].device)) continue;
    const Clock::time_point now = Clock::now();
    if (deadline == Clock::time_point()) deadline = now + kSpinTime;
    if (now >= deadline) return nullptr;
    std::this_thread::yield();  // The client or the daemon may be waiting for this core.
  }
}

// The worker says that it sleeps and then looks once more, while a producer queues and then looks
// for sleepers. All four steps are sequentially consistent, so one of the two sees the other.
Task* WorkerPool::Sleep(int index) {
  Worker& self = workers_[index];
  if (lease_ != nullptr) lease_->NoteAwake(self.device, false);
  self.asleep.store(true);
  sleepers_.fetch_add(1);
  const bool leased = IsLeased(self);
  Task* task = leased ? dispatcher_.Pop(index) : nullptr;
  if (task != nullptr || (leased && loops_.HasWorkFor(self.device)) || stopping_.load()) {
    // If somebody has just woken this worker for another task, that one needs another worker.
    if (!Wake(self)) WakeAll();
    return task;
  }
  std::unique_lock lock(self.mutex);
  self.woken.wait(lock, [&] { return !self.asleep.load(); });
  return nullptr;
}

// Each helper wakes two more, so a large team assembles in logarithmic time.
void WorkerPool::Help(int index, SharedLoop& loop) {
  WakeOne(index, Only(loop.device));
  WakeOne(index, Only(loop.device));
  loop.Work([&] { return IsLeased(workers_[index]); });
  loops_.Leave(loop);
  Unpark();
}

bool WorkerPool::Share(int worker, int64_t chunks, Team::Body body, const std::atomic<bool>& stop) {
  const Worker& self = workers_[worker];
  SharedLoop loop{self.device, devices_[self.device]->info().workers, chunks, body, stop};
  loops_.Offer(loop);
  if (chunks > 1) WakeOne(worker, Only(self.device));
  for (;;) {
    loop.Work([&] { return IsLeased(self); });
    if (!loop.HasWork()) break;
    Park(self, loop);
  }
  loops_.Withdraw(loop);
  return loop.next.load() >= chunks;
}

// This core is no longer the job's, so the rest of the loop is for those that are.
void WorkerPool::Park(const Worker& worker, const SharedLoop& loop) {
  ++parked_;
  WakeAll();
  if (lease_ != nullptr) lease_->NoteAwake(worker.device, false);
  std::unique_lock lock(parking_);
  while (!IsLeased(worker) && loop.HasWork()) unparked_.wait_for(lock, kCancellationCheck);
  if (lease_ != nullptr) lease_->NoteAwake(worker.device, true);
  --parked_;
}

void WorkerPool::Unpark() {
  if (parked_.load() == 0) return;
  parking_.lock();  // So that this comes after a worker's check, or before it.
  parking_.unlock();
  unparked_.notify_all();
}

bool WorkerPool::Wake(Worker& worker) {
  if (!worker.asleep.load() || !worker.asleep.exchange(false)) return false;
  sleepers_.fetch_sub(1);
  if (lease_ != nullptr) lease_->NoteAwake(worker.device, true);
  // Passing through the lock puts this after the worker's check, or before it.
  std::unique_lock(worker.mutex).unlock();
  worker.woken.notify_one();
  return true;
}

void WorkerPool::WakeOne(int preferred, DeviceSet devices) {
  if (sleepers_.load() == 0) return;
  const size_t count = workers_.size();
  for (const DeviceSet wanted : {Only(workers_[preferred].device), devices}) {
    for (size_t i = 0; i < count; ++i) {
      Worker& worker = workers_[(preferred + i) % count];
      if ((wanted & Only(worker.device)) != 0 && IsLeased(worker) && Wake(worker)) return;
    }
  }
}

void WorkerPool::WakeAll(DeviceSet devices) {
  if (devices == 0) return;
  Unpark();
  for (Worker& worker : workers_) {
    if (Has(devices, worker.device) && IsLeased(worker)) Wake(worker);
  }
}

}  // namespace hetd::scheduler
