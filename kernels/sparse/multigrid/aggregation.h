// Groups a level's nodes along their strong links. Each group is a node of the next level.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/sparse/multigrid/level.h"

namespace hetd::sparse::multigrid {

// A link's strength is its entry over the geometric mean of the two diagonals. It is strong if it
// is comparable with the strongest at both its ends, so the width of a stencil does not matter.
struct Links {
  bool IsStrong(int64_t node, int64_t at, int32_t other) const {
    return strengths[at] > thresholds[node] * thresholds[other];
  }

  LargeVector<float> strengths;   // For each entry of the matrix. The diagonal's is not above 0.
  LargeVector<float> thresholds;  // Infinite for a node that is left to the smoother.
};

absl::StatusOr<Links> MeasureLinks(scheduler::Team& team, const Level& level, double fraction);

struct Aggregates {
  static constexpr int32_t kNone = -1;

  int64_t count = 0;
  LargeVector<int32_t> of_node;  // They are numbered in the order of their roots.
};

// The result does not depend on the team.
absl::StatusOr<Aggregates> Aggregate(scheduler::Team& team, const BlockRows& a, const Links& links);

}  // namespace hetd::sparse::multigrid
