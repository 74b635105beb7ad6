#include "kernels/sparse/multigrid/block_links.h"

#include <algorithm>

#include "kernels/sparse/multigrid/tuning.h"

namespace hetd::sparse::multigrid {
namespace {

// Sets the strengths of a node's links. Returns the strongest, or 0 if its diagonal dominates.
float MeasureNode(auto size, const BlockRows& a, const double* scales, int64_t node,
                  float* strengths) {
  double others[kMaxBlockSize] = {};
  float strongest = 0;
  for (int64_t at = a.rows[node].first, end = a.rows[node].end(); at < end; ++at) {
    const double* const block = &a.values[at * size * size];
    const double* const right = scales + int64_t{a.columns[at]} * size;
    double squares = 0;
    for (int r = 0; r < size && a.columns[at] != node; ++r) {
      for (int c = 0; c < size; ++c) {
        const double scaled = block[r * size + c] * scales[node * size + r] * right[c];
        squares += scaled * scaled;
        others[r] += std::abs(block[r * size + c]);
      }
    }
    strengths[at] = static_cast<float>(std::sqrt(squares));
    strongest = std::max(strongest, strengths[at]);
  }
  bool is_dominant = strongest < kDominance;
  for (int r = 0; r < size; ++r) {
    const double scale = scales[node * size + r];
    is_dominant = is_dominant && others[r] * scale * scale < kDominance;
  }
  return is_dominant ? 0 : strongest;
}

}  // namespace

absl::StatusOr<BlockLinks> MeasureLinks(scheduler::Team& team, const BlockLevel& level,
                                        double fraction) {
  const int block_size = level.block_size;
  LargeVector<double> scales(level.order());
  HETD_RETURN_IF_ERROR(
      prepared::ForEach(team, level.order(), prepared::kChunkElements / 4, [&](int64_t i) {
        const int64_t at = i * block_size + i % block_size;
        scales[i] = level.inverse[at] == 0 ? 0 : 1 / std::sqrt(std::abs(level.diagonal[at]));
      }));
  BlockLinks links = {level.a, LargeVector<float>(level.a.entries),
                      LargeVector<float>(level.nodes)};
  HETD_RETURN_IF_ERROR(WithSizes(block_size, block_size, [&](auto size, auto) {
    return prepared::ForEach(team, level.nodes, level.a.grain(), [&](int64_t node) {
      const float most = MeasureNode(size, level.a, scales.data(), node, links.strengths.data());
      links.thresholds[node] =
          most == 0 ? INFINITY : std::sqrt(static_cast<float>(fraction) * most);
    });
  }));
  return links;
}

}  // namespace hetd::sparse::multigrid
