// The strong links of a level of single numbers, and its prolongation. See aggregation.h and
// block_prolongation.h for the methods.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/sparse/multigrid/aggregation.h"
#include "kernels/sparse/multigrid/scalar_level.h"

namespace hetd::sparse::multigrid {

// What aggregation.h asks for. It refers to the level. Only an entry whose sign opposes the
// diagonal's, once the mode has been made positive, ties two nodes together.
struct ScalarLinks {
  int64_t nodes() const { return level.nodes; }
  int64_t grain() const { return level.a.grain(); }
  bool IsLeftOut(int64_t node) const { return weights[node] == 0; }
  bool AllStrong(int64_t node, const auto& test) const {
    return level.a.WithRow(node, [&](Slice slice, const auto* offsets, const double*) {
      const uint16_t *const masks = &are_strong[slice.first_step], lane = 1 << node % kSlice;
      for (int64_t step = 0; step < slice.steps; ++step) {
        if ((masks[step] & lane) != 0 && !test(slice.min_column + offsets[step * kSlice]))
          return false;
      }
      return true;
    });
  }
  void ForEachLink(int64_t node, const auto& visit) const {
    const double own = level.diagonal[node] > 0 ? -scales[node] : scales[node];
    level.a.ForEachIn(
        node, [&](int32_t other, double value) { visit(other, value * own * scales[other]); });
  }

  const ScalarLevel& level;
  // An entry times the scales of its two nodes is its strength, and times their weights it is above
  // 1 if it is strong.
  LargeVector<double> scales, weights;
  LargeVector<uint16_t> are_strong;  // For each step, with a bit for each of its rows.
};

// A strong link is at least `fraction` of the strongest.
absl::StatusOr<ScalarLinks> MeasureLinks(scheduler::Team& team, const ScalarLevel& level,
                                         double fraction);

// The next level's mode is a constant.
absl::StatusOr<Prolongation> SmoothProlongation(scheduler::Team& team, const ScalarLevel& level,
                                                const ScalarLinks& links,
                                                const Aggregates& aggregates, double step);

}  // namespace hetd::sparse::multigrid
