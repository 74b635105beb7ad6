// The strengths of the links between nodes that have several unknowns, or several modes.
#pragma once

#include <cmath>
#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/sparse/multigrid/level.h"

namespace hetd::sparse::multigrid {

// What aggregation.h asks for. It refers to the level's matrix.
struct BlockLinks {
  int64_t nodes() const { return a.nodes(); }
  int64_t grain() const { return a.grain(); }
  bool IsLeftOut(int64_t node) const { return std::isinf(thresholds[node]); }
  bool IsStrong(int64_t node, int64_t at) const {
    return strengths[at] > thresholds[node] * thresholds[a.columns[at]];
  }
  bool AllStrong(int64_t node, const auto& test) const {
    for (int64_t at = a.rows[node].first, end = a.rows[node].end(); at < end; ++at) {
      if (IsStrong(node, at) && !test(a.columns[at])) return false;
    }
    return true;
  }
  void ForEachLink(int64_t node, const auto& visit) const {
    for (int64_t at = a.rows[node].first, end = a.rows[node].end(); at < end; ++at)
      visit(a.columns[at], strengths[at]);
  }

  const BlockRows& a;
  LargeVector<float> strengths;  // For each entry of the matrix. The diagonal's is 0.
  LargeVector<float> thresholds;
};

// A strong link is at least `fraction` of the strongest.
absl::StatusOr<BlockLinks> MeasureLinks(scheduler::Team& team, const BlockLevel& level,
                                        double fraction);

}  // namespace hetd::sparse::multigrid
