// Which workers are near each other: for each device, a tree of NUMA nodes, caches and workers.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "scheduler/device/device.h"
#include "scheduler/workers/worker_set.h"

namespace hetd::scheduler {

// Cuts `range` wherever the label changes. `labels[i]` is that of worker i, and with too few labels
// the range stays whole.
std::vector<WorkerRange> CutByLabel(WorkerRange range, absl::Span<const int> labels);

// Domains are numbered, and the first are the workers themselves. A domain that would have more
// than kMaxChildren has them in bundles, and none has only one. Constant once made.
class WorkerTree {
 public:
  static constexpr int kNoParent = -1;

  struct Domain {
    WorkerRange workers;
    int parent = kNoParent;
    std::vector<int> children;
  };

  explicit WorkerTree(absl::Span<Device* const> devices);

  int workers() const { return static_cast<int>(places_.size()); }
  int devices() const { return static_cast<int>(devices_.size()); }
  int domains() const { return static_cast<int>(domains_.size()); }
  const Domain& domain(int index) const { return domains_[index]; }

  int RootOf(int device) const { return devices_[device].root; }
  WorkerRange WorkersOf(int device) const { return domains_[RootOf(device)].workers; }
  // At least one.
  absl::Span<const WorkerRange> NodesOf(int device) const { return devices_[device].nodes; }

  int DeviceOf(int worker) const { return places_[worker].device; }
  // As an index into NodesOf.
  int NodeOf(int worker) const { return places_[worker].node; }

  // The member of `set`, and of `also` if that is given, that is nearest to `worker` on its device.
  // It may be that worker itself, or kNoWorker.
  int Nearest(int worker, const WorkerSet& set, const WorkerSet* also = nullptr) const;

 private:
  struct Place {
    int device;
    int node;
  };
  struct Shape {
    int root;
    std::vector<WorkerRange> nodes;
  };

  // Makes the domain of these workers of a device, whose first worker is `base`.
  int Build(const DeviceInfo& info, int base, WorkerRange range);

  std::vector<Domain> domains_;
  std::vector<Place> places_;
  std::vector<Shape> devices_;
};

}  // namespace hetd::scheduler
