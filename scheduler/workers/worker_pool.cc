#include "scheduler/workers/worker_pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "scheduler/workers/worker_tuning.h"

namespace hetd::scheduler {
namespace {

struct Identity {
  const WorkerPool* pool = nullptr;
  int worker = kNoWorker;
};
thread_local Identity identity;

}  // namespace

WorkerPool::WorkerPool(absl::Span<Device* const> devices, Dispatcher& dispatcher,
                       const Lease* lease, Inbox* inbox, Execute execute)
    : devices_(devices),
      dispatcher_(dispatcher),
      tree_(dispatcher.queues().tree()),
      lease_(lease),
      execute_(std::move(execute)),
      workers_(tree_.workers()),
      asleep_(tree_.workers()),
      loops_(tree_) {
  for (int index = 0; index < tree_.workers(); ++index) {
    Worker& worker = workers_[index];
    worker.device = tree_.DeviceOf(index);
    worker.index_in_device = index - tree_.WorkersOf(worker.device).first;
    asleep_.Insert(index);
    if (inbox == nullptr || !devices[worker.device]->info().is_host) continue;
    worker.inbox = inbox;
    if (Bell* const bell = inbox->BellOf(index)) worker.bell = bell;
  }
}

void WorkerPool::Stop() {
  if (stopping_.exchange(true)) return;
  for (int index = 0; index < tree_.workers(); ++index) Wake(index);
  starter_.Join();
}

int WorkerPool::CurrentWorker() const {
  return identity.pool == this ? identity.worker : kNoWorker;
}

void WorkerPool::Work(int index) {
  identity = {this, index};
  const Worker& self = workers_[index];
  Device& device = *devices_[self.device];
  pthread_setname_np(pthread_self(),
                     absl::StrCat(device.info().name, "/", self.index_in_device).c_str());
  device.BindWorker(self.index_in_device);
  for (Device* host : devices_) {
    if (host->info().is_host && host != &device) host->BindNear(device.info());
  }

  for (bool was_woken = true; !stopping_.load(std::memory_order_relaxed);) {
    Task* task = Poll(index);
    if (self.inbox != nullptr) self.inbox->Leave(index);
    if (task == nullptr) {
      task = Sleep(index);
      was_woken = true;
    }
    if (task == nullptr || stopping_.load(std::memory_order_relaxed)) continue;
    if (std::exchange(was_woken, false) && HasSleeper(self.device) && HasWork(index)) {
      WakeNear(index, kWakeFanOut);
    }
    execute_(task, index);
  }
}

Task* WorkerPool::Poll(int index) {
  Inbox* const inbox = workers_[index].inbox;
  for (std::chrono::steady_clock::time_point idle_since;;) {
    if (!IsLeased(index)) {
      dispatcher_.Review();
      WakeAll();  // Tasks may have been left for this worker, with nobody else woken for them.
      return nullptr;
    }
    // A task of its own comes before ordinary helping, which ends in a wait for the last chunk. But
    // a loop that has lost its worker would hold up all that follows it.
    if (Help(index, SharedLoop::kUrgent) ||
        (parked_.load(std::memory_order_relaxed) > 0 && Help(index, SharedLoop::kOrdinary))) {
      idle_since = {};
      continue;
    }
    if (Task* task = dispatcher_.Pop(index)) return task;
    if (Help(index, SharedLoop::kOrdinary)) {
      idle_since = {};
      continue;
    }
    if (dispatcher_.Prefetch(workers_[index].device)) continue;
    const std::chrono::steady_clock::time_point now = std::chrono::steady_clock::now();
    if (idle_since == std::chrono::steady_clock::time_point()) idle_since = now;
    const std::chrono::duration<double> idle = now - idle_since;
    switch (inbox != nullptr ? inbox->Poll(index, idle.count()) : Inbox::Advice::kNone) {
      case Inbox::Advice::kServed:
        idle_since = {};
        continue;
      case Inbox::Advice::kWatch:
        continue;
      case Inbox::Advice::kSleep:
        return nullptr;
      case Inbox::Advice::kNone:
        break;
    }
    if (idle >= kSpinTime) return nullptr;
    std::this_thread::yield();  // The client or the daemon may be waiting for this core.
  }
}

// The worker says that it sleeps and then looks once more, while a producer queues and then looks
// for sleepers. All four steps are sequentially consistent, so one of the two sees the other.
Task* WorkerPool::Sleep(int index) {
  Worker& self = workers_[index];
  if (lease_ != nullptr) lease_->NoteAwake(self.device, false);
  asleep_.Insert(index);
  const bool leased = IsLeased(index);
  Task* task = leased ? dispatcher_.Pop(index) : nullptr;
  if (task != nullptr || (leased && HasWork(index)) || stopping_.load()) {
    // If somebody has just woken this worker for another task, that one needs another worker.
    if (!Wake(index)) WakeAll();
    return task;
  }
  self.bell->Sleep([&] { return !asleep_.Has(index); });
  Wake(index);  // A client may have rung.
  return nullptr;
}

// Returns whether there was a loop to help with.
bool WorkerPool::Help(int index, SharedLoop::Kind kind) {
  const int device = workers_[index].device;
  if (!loops_.IsOffered(device, kind)) return false;
  const SharedLoops::Visit visit = loops_.Join(index, kind);
  if (visit.loop == nullptr) return false;
  if (Inbox* const inbox = workers_[index].inbox) inbox->Leave(index);
  if (HasSleeper(device)) {
    // This worker may have been counted on for a task.
    const bool has_task = dispatcher_.HasWorkFor(device) || dispatcher_.queues().HasTaskFor(index);
    if (has_task) {
      WakeNear(index, kWakeFanOut);
    } else {
      WakeNear(index, visit.loop->HelpersWanted() - 1, visit.loop->spared());
    }
  }
  const SharedLoop::Place place = loops_.PlaceIn(*visit.loop, index);
  visit.loop->Work(place, [&] {
    return IsLeased(index) &&
           (kind == SharedLoop::kUrgent || !loops_.IsOffered(device, SharedLoop::kUrgent));
  });
  loops_.Leave(visit);
  Unpark();
  if (place.is_spared) workers_[index].inbox->GiveBackCore();
  return true;
}

void WorkerPool::Share(SharedLoop& loop, absl::FunctionRef<void()> start) {
  const int index = CurrentWorker();
  if (!loops_.Offer(index, loop)) {
    start();
    loop.Work(loops_.PlaceIn(loop, index), [] { return true; });
    return;
  }
  WakeNear(index, loop.HelpersWanted() - (loop.kind() == SharedLoop::kUrgent ? 0 : 1),
           loop.spared());
  start();
  for (;;) {
    loop.Work(loops_.PlaceIn(loop, index), [&] { return IsLeased(index); });
    if (!loop.HasWork()) break;
    loop.SpareNobody();
    Park(index, loop);
  }
  loops_.Withdraw(index, loop);
}

// This core is no longer the job's, so the rest of the loop is for those that are.
void WorkerPool::Park(int index, const SharedLoop& loop) {
  const int device = workers_[index].device;
  ++parked_;
  dispatcher_.Review();
  WakeAll();
  if (lease_ != nullptr) lease_->NoteAwake(device, false);
  std::unique_lock lock(parking_);
  while (!IsLeased(index) && loop.HasWork()) unparked_.wait_for(lock, kCancellationCheck);
  if (lease_ != nullptr) lease_->NoteAwake(device, true);
  --parked_;
}

void WorkerPool::Unpark() {
  if (parked_.load() == 0) return;
  parking_.lock();  // So that this comes after a worker's check, or before it.
  parking_.unlock();
  unparked_.notify_all();
}

// Apart from the device's backlog.
bool WorkerPool::HasWork(int index) {
  for (const SharedLoop::Kind kind : {SharedLoop::kUrgent, SharedLoop::kOrdinary}) {
    const SharedLoops::Visit visit = loops_.Join(index, kind);
    if (visit.loop == nullptr) continue;
    loops_.Leave(visit);
    return true;
  }
  return dispatcher_.queues().HasTaskFor(index);
}

bool WorkerPool::HasSleeper(int device) const {
  return asleep_.First(tree_.WorkersOf(device), &dispatcher_.queues().leased()) != kNoWorker;
}

bool WorkerPool::Wake(int index) {
  if (!asleep_.Erase(index)) return false;
  Worker& worker = workers_[index];
  if (lease_ != nullptr) lease_->NoteAwake(worker.device, true);
  if (worker.has_thread.exchange(true)) {
    worker.bell->Ring();
  } else if (!stopping_.load()) {
    starter_.Start([this, index] { Work(index); });
  }
  return true;
}

bool WorkerPool::WakeNearest(int index, int spared) {
  const WorkerSet& leased = dispatcher_.queues().leased();
  for (int sleeper; (sleeper = tree_.Nearest(index, asleep_, &leased)) != kNoWorker;) {
    if (sleeper == spared) {
      sleeper = asleep_.Next(tree_.WorkersOf(workers_[index].device), spared + 1, &leased);
      if (sleeper == spared || sleeper == kNoWorker) break;
    }
    if (!IsLeased(sleeper)) {
      WakeAll(dispatcher_.Review());  // Nobody announces that a lease has shrunk.
    } else if (Wake(sleeper)) {
      return true;
    }
  }
  return false;
}

// Up to kWakeFanOut of `count`. They wake the rest.
void WorkerPool::WakeNear(int index, int64_t count, int spared) {
  for (count = std::min<int64_t>(count, kWakeFanOut); count > 0 && WakeNearest(index, spared);)
    --count;
}

void WorkerPool::WakeOne(int preferred, DeviceSet devices) {
  if (WakeNearest(preferred)) return;
  for (const int device : Each(devices & ~Only(workers_[preferred].device))) {
    if (device >= tree_.devices() || WakeNearest(tree_.WorkersOf(device).first)) return;
  }
}

void WorkerPool::WakeAll(DeviceSet devices) {
  if (devices == 0) return;
  Unpark();
  for (int device = 0; device < tree_.devices(); ++device) {
    if (!Has(devices, device) || !HasSleeper(device)) continue;
    const WorkerRange workers = tree_.WorkersOf(device);
    if (!Has(dispatcher_.backlogged(), device) && !HasWork(workers.first)) continue;
    // A core wakes others if it finds enough to do. An accelerator's few workers fetch ahead too.
    int count = devices_[device]->info().is_host ? 1 : workers.size();
    while (count > 0 && WakeNearest(workers.first)) --count;
  }
}

}  // namespace hetd::scheduler
