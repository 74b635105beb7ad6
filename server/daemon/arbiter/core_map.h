// Which cores each job gets, once it is known how many: whole NUMA nodes, then whole caches, and as
// far as that allows those that it has already. Pure, like every policy.
#pragma once

#include <array>
#include <vector>

#include "absl/types/span.h"
#include "scheduler/workers/worker_set.h"

namespace hetd::daemon {

class CoreMap {
 public:
  static constexpr int kNobody = -1;

  CoreMap() = default;
  // The number of each core's NUMA node, and of its last-level cache. Either may be empty.
  CoreMap(std::vector<int> nodes, std::vector<int> caches);

  // Gives job i `counts[i]` cores, which must not be more in all than there are. `before` and the
  // result have each core's job, or kNobody.
  std::vector<int> Assign(absl::Span<const int> counts, absl::Span<const int> before) const;

 private:
  struct Share {
    int job;
    int count;
  };
  class Packing;

  void Fill(size_t level, scheduler::WorkerRange range, const std::vector<Share>& shares,
            absl::Span<const int> before, std::vector<int>& after) const;

  std::array<std::vector<int>, 2> labels_;  // By level, from the top.
};

}  // namespace hetd::daemon
