#include "scheduler/workers/worker_tree.h"

#include <algorithm>
#include <utility>

#include "scheduler/workers/worker_tuning.h"

namespace hetd::scheduler {
namespace {

// The largest parts that the topology shows in a range.
std::vector<WorkerRange> PartsOf(const DeviceInfo& info, WorkerRange range) {
  std::vector<WorkerRange> parts = CutByLabel(range, info.worker_nodes);
  if (parts.size() == 1) parts = CutByLabel(range, info.worker_caches);
  if (parts.size() > 1) return parts;
  parts.clear();
  for (int worker = range.first; worker < range.end; ++worker) {
    parts.push_back({worker, worker + 1});
  }
  return parts;
}

std::vector<WorkerRange> Bundled(std::vector<WorkerRange> parts) {
  const int count = static_cast<int>(parts.size());
  if (count <= kMaxChildren) return parts;
  std::vector<WorkerRange> bundles(std::min((count - 1) / kMaxChildren + 1, kMaxChildren));
  const int size = static_cast<int>(bundles.size());
  for (int i = 0; i < size; ++i) {
    bundles[i] = {parts[i * count / size].first, parts[(i + 1) * count / size - 1].end};
  }
  return bundles;
}

}  // namespace

std::vector<WorkerRange> CutByLabel(WorkerRange range, absl::Span<const int> labels) {
  std::vector<WorkerRange> parts = {range};
  if (std::ssize(labels) < range.end) return parts;
  for (int worker = range.first + 1; worker < range.end; ++worker) {
    if (labels[worker] == labels[worker - 1]) continue;
    parts.back().end = worker;
    parts.push_back({worker, range.end});
  }
  return parts;
}

WorkerTree::WorkerTree(absl::Span<Device* const> devices) : domains_(CountWorkers(devices)) {
  for (int device = 0; device < std::ssize(devices); ++device) {
    const DeviceInfo& info = devices[device]->info();
    const int base = workers();
    Shape shape{Build(info, base, {0, info.workers})};
    for (const WorkerRange node : CutByLabel({0, info.workers}, info.worker_nodes)) {
      places_.insert(places_.end(), node.size(), {device, static_cast<int>(shape.nodes.size())});
      shape.nodes.push_back({base + node.first, base + node.end});
    }
    devices_.push_back(std::move(shape));
  }
}

int WorkerTree::Build(const DeviceInfo& info, int base, WorkerRange range) {
  const WorkerRange workers{base + range.first, base + range.end};
  if (range.size() == 1) {
    domains_[workers.first].workers = workers;
    return workers.first;
  }
  const int index = domains();
  domains_.push_back({workers});
  for (const WorkerRange part : Bundled(PartsOf(info, range))) {
    const int child = Build(info, base, part);
    domains_[child].parent = index;
    domains_[index].children.push_back(child);
  }
  return index;
}

int WorkerTree::Nearest(int worker, const WorkerSet& set, const WorkerSet* also) const {
  if (set.First(WorkersOf(DeviceOf(worker)), also) == kNoWorker) return kNoWorker;
  for (int at = worker; at != kNoParent; at = domains_[at].parent) {
    const int found = set.Next(domains_[at].workers, worker, also);
    if (found != kNoWorker) return found;
  }
  return kNoWorker;
}

}  // namespace hetd::scheduler
