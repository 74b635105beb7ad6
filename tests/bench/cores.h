// Some of the machine's cores, for a daemon, a peer or a plain copy to keep to.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "tests/bench/workloads.h"

struct hwloc_topology;

namespace hetd::bench {

// One hardware thread of each. They are in the topology's order, so the first few share a cache.
class Cores {
 public:
  // Those that this process may use, as far as its cgroup's quota goes.
  static absl::StatusOr<Cores> All();

  int size() const { return static_cast<int>(processors_.size()); }
  Cores First(int count) const;

  // Programs that `start` starts keep to these cores.
  void Confine(absl::FunctionRef<void()> start) const;
  // They also spread their pages over these cores' NUMA nodes, as under `numactl --interleave`.
  // Otherwise a library's matrix would all lie beside the one thread that fills it.
  void ConfineAndInterleave(absl::FunctionRef<void()> start) const;

  // Calls `work` with each core's index at once, on a thread there. Returns the seconds from the
  // first call's start to the last one's end.
  double OnEach(absl::FunctionRef<void(int)> work) const;

 private:
  std::shared_ptr<hwloc_topology> topology_;
  std::vector<int> processors_;  // As Linux numbers them.
};

// The bandwidth that the cores reach together, each on arrays in its own NUMA node.
class CopyOnCores {
 public:
  // `cores` must outlive it. Each of its two sides takes about `bytes` in all.
  CopyOnCores(const Cores& cores, int64_t bytes);

  // The seconds for each byte read or written, by the faster of two ways to copy.
  absl::StatusOr<double> Time() const;

 private:
  const Cores& cores_;
  const int64_t elements_;  // For each core.
  std::vector<HugeArray> from_;
  std::vector<HugeArray> to_;
};

}  // namespace hetd::bench
