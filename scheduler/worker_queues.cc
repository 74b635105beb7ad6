#include "scheduler/worker_queues.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

namespace hetd::scheduler {

WorkerQueues::WorkerQueues(absl::Span<Device* const> devices)
    : queues_(CountWorkers(devices)), first_worker_{0} {
  for (int device = 0; device < std::ssize(devices); ++device) {
    const DeviceInfo& info = devices[device]->info();
    const int first = first_worker_.back();
    first_worker_.push_back(first + info.workers);
    for (int i = 0; i < info.workers; ++i) {
      queues_[first + i].device = device;
      if (!info.worker_nodes.empty()) queues_[first + i].node = info.worker_nodes[i];
    }
  }
}

void WorkerQueues::WorkerQueue::Publish() {
  DeviceSet devices = 0;
  int64_t priority = std::numeric_limits<int64_t>::min();
  for (const Heap& heap : heaps) {
    if (heap.tasks.empty()) continue;
    devices |= heap.devices;
    priority = std::max(priority, heap.tasks.top().priority);
  }
  if (devices != 0 && top_priority.load(std::memory_order_relaxed) != priority) {
    top_priority.store(priority, std::memory_order_relaxed);
  }
  if (offered_to.load(std::memory_order_relaxed) != devices) offered_to.store(devices);
}

Task* WorkerQueues::WorkerQueue::TakeFor(int thief_device) {
  const std::lock_guard guard(lock);
  Heap* best = nullptr;
  for (Heap& heap : heaps) {
    if (heap.tasks.empty() || (heap.devices & Only(thief_device)) == 0) continue;
    if (best == nullptr || RunsLater()(best->tasks.top(), heap.tasks.top())) best = &heap;
  }
  if (best == nullptr) return nullptr;
  Task* task = best->tasks.top().task;
  best->tasks.pop();
  Publish();
  return task;
}

int WorkerQueues::ChooseWorker(DeviceSet devices, int releaser) {
  if (releaser != kNoWorker && (devices & Only(queues_[releaser].device)) != 0) return releaser;

  // Deal to the devices in turn, and to each one's workers in turn.
  const uint32_t turn = turn_.fetch_add(1, std::memory_order_relaxed);
  const uint32_t choices = std::popcount(devices);
  for (uint32_t skip = turn % choices; skip > 0; --skip) devices &= devices - 1;
  const int device = std::countr_zero(devices);
  const int workers = first_worker_[device + 1] - first_worker_[device];
  return first_worker_[device] + static_cast<int>(turn / choices % workers);
}

int WorkerQueues::Push(const ReadyTask& task, int releaser) {
  const int worker = ChooseWorker(task.devices, releaser);
  WorkerQueue& queue = queues_[worker];
  const std::lock_guard guard(queue.lock);
  auto heap = std::ranges::find(queue.heaps, task.devices, &Heap::devices);
  if (heap == queue.heaps.end()) heap = queue.heaps.insert(heap, {task.devices});
  heap->tasks.push(task);
  queue.Publish();
  return worker;
}

WorkerQueues::WorkerQueue* WorkerQueues::BestOffer(int first, int end, int thief) {
  const WorkerQueue& own = queues_[thief];
  WorkerQueue* best = nullptr;
  std::pair<int64_t, bool> best_rank;
  for (int i = first, worker = thief; i < end;
       ++i, worker = worker + 1 < end ? worker + 1 : first) {
    WorkerQueue& queue = queues_[worker];
    if (!Has(queue.offered_to.load(), own.device)) continue;
    const std::pair rank(queue.top_priority.load(std::memory_order_relaxed),
                         queue.node == own.node);
    if (best == nullptr || rank > best_rank) {
      best = &queue;
      best_rank = rank;
    }
  }
  return best;
}

Task* WorkerQueues::Pop(int worker, int64_t least) {
  const int device = queues_[worker].device;
  for (;;) {
    WorkerQueue* queue = BestOffer(first_worker_[device], first_worker_[device + 1], worker);
    if (queue == nullptr) queue = BestOffer(0, first_worker_.back(), worker);
    if (queue == nullptr || queue->top_priority.load(std::memory_order_relaxed) < least) {
      return nullptr;
    }
    if (Task* task = queue->TakeFor(device)) return task;
  }
}

int WorkerQueues::ReadLease(int device, const Lease* lease) {
  int leased = 0;
  for (int i = 0; i < first_worker_[device + 1] - first_worker_[device]; ++i) {
    leased += lease == nullptr || lease->Holds(device, i) ? 1 : 0;
  }
  return leased;
}

}  // namespace hetd::scheduler
