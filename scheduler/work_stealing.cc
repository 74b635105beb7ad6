#include "scheduler/work_stealing.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <numeric>

namespace hetd::scheduler {

WorkStealing::WorkStealing(absl::Span<const int> workers_per_device)
    : queues_(std::reduce(workers_per_device.begin(), workers_per_device.end())), first_worker_{0} {
  for (int device = 0; device < std::ssize(workers_per_device); ++device) {
    const int first = first_worker_.back();
    first_worker_.push_back(first + workers_per_device[device]);
    for (int worker = first; worker < first_worker_.back(); ++worker) {
      queues_[worker].device = device;
    }
  }
}

void WorkStealing::WorkerQueue::Publish() {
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

Task* WorkStealing::WorkerQueue::TakeFor(int thief_device) {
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

int WorkStealing::ChooseWorker(DeviceSet devices, int home, int releaser) {
  if (home != kNoDevice && (devices & Only(home)) != 0) devices = Only(home);
  if (releaser != kNoWorker && (devices & Only(queues_[releaser].device)) != 0) return releaser;

  // Deal to the devices in turn, and to each one's workers in turn.
  const uint32_t turn = turn_.fetch_add(1, std::memory_order_relaxed);
  const uint32_t choices = std::popcount(devices);
  for (uint32_t skip = turn % choices; skip > 0; --skip) devices &= devices - 1;
  const int device = std::countr_zero(devices);
  const int workers = first_worker_[device + 1] - first_worker_[device];
  return first_worker_[device] + static_cast<int>(turn / choices % workers);
}

int WorkStealing::Push(const ReadyTask& task, int home, int releaser) {
  const int worker = ChooseWorker(task.devices, home, releaser);
  WorkerQueue& queue = queues_[worker];
  const std::lock_guard guard(queue.lock);
  auto heap = std::ranges::find(queue.heaps, task.devices, &Heap::devices);
  if (heap == queue.heaps.end()) heap = queue.heaps.insert(heap, {task.devices});
  heap->tasks.push(task);
  queue.Publish();
  return worker;
}

WorkStealing::WorkerQueue* WorkStealing::BestOffer(int first, int end, int start, int device) {
  WorkerQueue* best = nullptr;
  int64_t best_priority = 0;
  for (int i = first, worker = start; i < end;
       ++i, worker = worker + 1 < end ? worker + 1 : first) {
    WorkerQueue& queue = queues_[worker];
    if ((queue.offered_to.load() & Only(device)) == 0) continue;
    const int64_t priority = queue.top_priority.load(std::memory_order_relaxed);
    if (best == nullptr || priority > best_priority) {
      best = &queue;
      best_priority = priority;
    }
  }
  return best;
}

Task* WorkStealing::Pop(int worker) {
  const int device = queues_[worker].device;
  for (;;) {
    WorkerQueue* queue =
        BestOffer(first_worker_[device], first_worker_[device + 1], worker, device);
    if (queue == nullptr) queue = BestOffer(0, first_worker_.back(), worker, device);
    if (queue == nullptr) return nullptr;
    if (Task* task = queue->TakeFor(device)) return task;
  }
}

}  // namespace hetd::scheduler
