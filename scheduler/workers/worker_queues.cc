#include "scheduler/workers/worker_queues.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <thread>
#include <utility>

#include "scheduler/graph/task.h"
#include "scheduler/memory/page_homes.h"
#include "scheduler/workers/worker_tuning.h"

namespace hetd::scheduler {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// That of the largest tile that it updates, or else of its largest, among those that have one. Of
// equals it takes the last, which is a kernel's result if any is.
int HomeOf(const Task& task, int nodes) {
  int home = PageHomes::kNoHome;
  std::pair<bool, int64_t> most;
  for (const auto& [tile, access] : task.call.operands) {
    const std::pair weight(access == Access::kReadWrite, tile.bytes());
    if (weight < most) continue;
    const int node = PageHomes(*tile.buffer, nodes).HomeOf(tile.rect);
    if (node == PageHomes::kNoHome) continue;
    home = node;
    most = weight;
  }
  return home;
}

}  // namespace

WorkerQueues::Offer WorkerQueues::Offer::With(const Offer& other) const {
  const Offer& first = other.RunsBefore(*this) ? other : *this;
  return {first.priority, first.serial, devices | other.devices};
}

// The three parts may be of different moments. That can disturb the order among equal priorities,
// and hides no task.
WorkerQueues::Offer WorkerQueues::Summary::Load() const {
  const DeviceSet offered_to = devices.load();
  return {priority.load(), serial.load(kRelaxed), offered_to};
}

void WorkerQueues::Summary::Store(const Offer& offer) {
  // An empty summary keeps its priority, which spares a chain of tasks two fences for each.
  if (offer.devices != 0) {
    serial.store(offer.serial, kRelaxed);
    if (priority.load(kRelaxed) != offer.priority) priority.store(offer.priority);
  }
  if (devices.load(kRelaxed) != offer.devices) devices.store(offer.devices);
}

WorkerQueues::Offer WorkerQueues::Heaps::Best() const {
  Offer best;
  for (const auto& [devices, tasks] : heaps) {
    if (!tasks.empty()) best = best.With({tasks.top().priority, tasks.top().serial, devices});
  }
  return best;
}

WorkerQueues::WorkerQueues(absl::Span<Device* const> devices)
    : tree_(devices),
      leased_(tree_.workers()),
      summaries_(tree_.domains()),
      queues_(tree_.workers()),
      dealers_(tree_.workers() + tree_.devices()) {
  for (int i = 0; i < std::ssize(dealers_); ++i) {
    const int device = i < tree_.workers() ? DeviceOf(i) : i - tree_.workers();
    dealers_[i].next = std::vector<std::atomic<int>>(tree_.NodesOf(device).size() + 1);
  }
  for (int device = 0; device < tree_.devices(); ++device) ReadLease(device, nullptr);
}

int WorkerQueues::ReadLease(int device, const Lease* lease) {
  const WorkerRange workers = tree_.WorkersOf(device);
  int count = 0;
  for (int i = 0; i < workers.size(); ++i) {
    if (lease == nullptr || lease->Holds(device, i)) {
      leased_.Insert(workers.first + i);
      ++count;
    } else {
      leased_.Erase(workers.first + i);
    }
  }
  return count;
}

// To the leased workers of the node in turn, or of the device. Each deal starts in the same place,
// so that a few tasks at a time keep to the same few workers. Returns kNoWorker if none is leased.
int WorkerQueues::Deal(Dealer& dealer, int device, int home, int releaser) {
  const absl::Span<const WorkerRange> nodes = tree_.NodesOf(device);
  const WorkerRange all = tree_.WorkersOf(device);
  const auto range_of = [&](size_t node) { return node < nodes.size() ? nodes[node] : all; };
  if (!dealer.is_dealing.load(kRelaxed)) {
    dealer.is_dealing.store(true, kRelaxed);
    // Next to the releaser, or on another node next to its counterpart.
    const int offset = releaser == kNoWorker ? 0 : releaser + 1 - all.first;
    for (size_t node = 0; node < dealer.next.size(); ++node) {
      const WorkerRange range = range_of(node);
      dealer.next[node].store(range.first + offset % range.size(), kRelaxed);
    }
  }
  const size_t node = home == PageHomes::kNoHome ? nodes.size() : home;
  const WorkerRange range = range_of(node);
  const int worker = leased_.Next(range, std::max(dealer.next[node].load(kRelaxed), range.first));
  if (worker != kNoWorker) dealer.next[node].store(worker + 1, kRelaxed);
  return worker;
}

int WorkerQueues::ChooseWorker(const ReadyTask& task, int releaser) {
  if (releaser != kNoWorker && !Has(task.devices, DeviceOf(releaser))) releaser = kNoWorker;
  DeviceSet devices = releaser != kNoWorker ? Only(DeviceOf(releaser)) : task.devices;
  if (!std::has_single_bit(devices)) {
    const uint32_t turn = turn_.fetch_add(1, kRelaxed);
    for (uint32_t skip = turn % std::popcount(devices); skip > 0; --skip) devices &= devices - 1;
  }
  const int device = std::countr_zero(devices);

  const absl::Span<const WorkerRange> nodes = tree_.NodesOf(device);
  int home = PageHomes::kNoHome;
  if (nodes.size() > 1) home = HomeOf(*task.task, static_cast<int>(nodes.size()));
  if (home != PageHomes::kNoHome && leased_.First(nodes[home]) == kNoWorker) {
    home = PageHomes::kNoHome;
  }

  Dealer& dealer = dealers_[releaser != kNoWorker ? releaser : tree_.workers() + device];
  if (releaser == kNoWorker) {
    if (summaries_[tree_.RootOf(device)].devices.load(kRelaxed) == 0) {
      dealer.is_dealing.store(false, kRelaxed);
    }
  } else if (home == PageHomes::kNoHome || nodes[home].Contains(releaser)) {
    if (tree_.WorkersOf(device).size() <= kFewWorkers && !dealer.took_long_task.load(kRelaxed)) {
      return releaser;
    }
    if (const int kept = dealer.kept.load(kRelaxed); kept < kKeptTasks) {
      dealer.kept.store(kept + 1, kRelaxed);
      return releaser;
    }
  }
  const int worker = Deal(dealer, device, home, releaser);
  return worker != kNoWorker ? worker : FirstWorker(device);
}

int WorkerQueues::Push(const ReadyTask& task, int releaser, Counters* effort) {
  Counters unasked;
  Counters& spent = effort != nullptr ? *effort : unasked;
  const int worker = ChooseWorker(task, releaser);
  ++spent.locks;
  ++spent.queues;
  {
    const std::lock_guard guard(queues_[worker].lock);
    std::vector<Heap>& heaps = queues_[worker].heaps;
    auto heap = std::ranges::find(heaps, task.devices, &Heap::devices);
    if (heap == heaps.end()) heap = heaps.insert(heap, {task.devices});
    heap->tasks.push(task);
    summaries_[worker].Store(queues_[worker].Best());
  }
  // All the way up, since another Push may have raised a lower summary and not yet the higher.
  for (int at = tree_.domain(worker).parent; at != WorkerTree::kNoParent;
       at = tree_.domain(at).parent) {
    Raise(at, {task.priority, task.serial, task.devices}, spent);
  }
  return worker;
}

WorkerQueues::Offer WorkerQueues::Look(int domain, Counters& effort) const {
  ++(domain < tree_.workers() ? effort.queues : effort.summaries);
  const Offer offer = summaries_[domain].Load();
  return offer.devices != 0 ? offer : Offer();
}

// Lower sets its flag and then reads the children. This comes after writing a child, and reads the
// flag. So either Lower sees the task, or this sees the flag or what Lower has left.
void WorkerQueues::Raise(int domain, const Offer& offer, Counters& effort) {
  Summary& summary = summaries_[domain];
  if (!summary.is_being_lowered.load()) {
    if (const Offer shown = Look(domain, effort); shown.With(offer) == shown) return;
  }
  ++effort.locks;
  const std::lock_guard guard(summary.lock);
  summary.Store(Look(domain, effort).With(offer));
}

// Makes the summary what its children show, and so on upwards.
void WorkerQueues::Lower(int domain, Counters& effort) {
  for (; domain != WorkerTree::kNoParent; domain = tree_.domain(domain).parent) {
    Summary& summary = summaries_[domain];
    ++effort.locks;
    const std::unique_lock lock(summary.lock, std::try_to_lock);
    if (!lock) {  // Idle workers all notice at once, and one is enough.
      std::this_thread::yield();
      return;
    }
    const Offer before = Look(domain, effort);
    summary.is_being_lowered.store(true);
    Offer after;
    for (const int child : tree_.domain(domain).children) after = after.With(Look(child, effort));
    summary.Store(after);
    summary.is_being_lowered.store(false, std::memory_order_release);
    if (after == before) return;
  }
}

// Follows the best offers that will do down to a queue. If a summary has promised too much, it
// lowers that and returns kNoWorker.
template <typename Test>
int WorkerQueues::Descend(int domain, const Test& will_do, Counters& effort) {
  while (domain >= tree_.workers()) {
    int chosen = kNoWorker;
    Offer best;
    for (const int child : tree_.domain(domain).children) {
      const Offer offer = Look(child, effort);
      if (!will_do(offer) || (chosen != kNoWorker && !offer.RunsBefore(best))) continue;
      chosen = child;
      best = offer;
    }
    if (chosen == kNoWorker) {
      Lower(domain, effort);
      return kNoWorker;
    }
    domain = chosen;
  }
  return domain;
}

WorkerQueues::Victim WorkerQueues::Find(int worker, int64_t least, Counters& effort) {
  const int device = DeviceOf(worker);
  const int root = tree_.RootOf(device);
  const uint64_t workers = tree_.WorkersOf(device).size();
  const uint64_t slack = dealers_[worker].took_long_task.load(kRelaxed)
                             ? kOrderSlackAfterLongTask * workers
                             : std::max(kOrderSlackPerWorker * workers, kMinOrderSlack);
  for (;;) {
    const Offer best = Look(root, effort);
    if (best.devices == 0) return FindElsewhere(device, least, effort);
    if (best.priority < least) return {};
    const auto will_do = [&](const Offer& offer) {
      if (offer.devices == 0 || offer.priority < best.priority) return false;
      return offer.priority > best.priority || offer.serial <= best.serial + slack;
    };
    int domain = worker;
    while (domain != root && !will_do(Look(domain, effort))) domain = tree_.domain(domain).parent;
    const int queue = Descend(domain, will_do, effort);
    if (queue != kNoWorker) return {queue, best.priority};
  }
}

// A summary's priority may be that of a task which this device cannot run, so here it only guides.
WorkerQueues::Victim WorkerQueues::FindElsewhere(int device, int64_t least, Counters& effort) {
  const auto will_do = [device](const Offer& offer) { return Has(offer.devices, device); };
  for (;;) {
    int chosen = kNoDevice;
    Offer best;
    for (int other = 0; other < tree_.devices(); ++other) {
      if (other == device) continue;
      const Offer offer = Look(tree_.RootOf(other), effort);
      if (!will_do(offer) || (chosen != kNoDevice && !offer.RunsBefore(best))) continue;
      chosen = other;
      best = offer;
    }
    if (chosen == kNoDevice) return {};
    const int queue = Descend(tree_.RootOf(chosen), will_do, effort);
    if (queue != kNoWorker) return Look(queue, effort).priority < least ? Victim() : Victim{queue};
  }
}

Task* WorkerQueues::Take(Victim victim, int device) {
  const std::lock_guard guard(queues_[victim.queue].lock);
  Heap* best = nullptr;
  for (Heap& heap : queues_[victim.queue].heaps) {
    if (heap.tasks.empty() || !Has(heap.devices, device)) continue;
    if (best == nullptr || RunsLater()(best->tasks.top(), heap.tasks.top())) best = &heap;
  }
  if (best == nullptr || best->tasks.top().priority < victim.least) return nullptr;
  Task* task = best->tasks.top().task;
  best->tasks.pop();
  summaries_[victim.queue].Store(queues_[victim.queue].Best());
  return task;
}

Task* WorkerQueues::Pop(int worker, int64_t least, Counters* effort) {
  Counters unasked;
  Counters& spent = effort != nullptr ? *effort : unasked;
  for (;;) {
    const Victim victim = Find(worker, least, spent);
    if (victim.queue == kNoWorker) return nullptr;
    ++spent.locks;
    if (Task* task = Take(victim, DeviceOf(worker))) {
      Dealer& dealer = dealers_[worker];
      dealer.kept.store(0, kRelaxed);
      dealer.is_dealing.store(false, kRelaxed);
      dealer.took_long_task.store(task->work.flops + task->work.bytes >= kLongTask, kRelaxed);
      return task;
    }
  }
}

bool WorkerQueues::HasTaskFor(int worker) {
  Counters unasked;
  return Find(worker, kAnyPriority, unasked).queue != kNoWorker;
}

}  // namespace hetd::scheduler
