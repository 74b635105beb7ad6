#include "kernels/sparse/multigrid/aggregation.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/rounding.h"
#include "kernels/sparse/multigrid/tuning.h"

namespace hetd::sparse::multigrid {
namespace {

using prepared::ForEach;
using prepared::ForEachChunk;
using prepared::kChunkElements;
using scheduler::Team;

// `scales` are one over the roots of the diagonal. For numbers they have the mode's sign, and only
// an entry that pulls its nodes towards the mode is a link.
void MeasureNumbers(const Level& level, const double* scales, int64_t node, Links& links,
                    float& strongest, bool& is_dominant) {
  const BlockRows& a = level.a;
  const double diagonal = level.diagonal[node], own = diagonal > 0 ? -scales[node] : scales[node];
  double sum = 0;
  for (int64_t at = a.rows[node].first, end = a.rows[node].end(); at < end; ++at) {
    const auto strength = static_cast<float>(a.values[at] * own * scales[a.columns[at]]);
    links.strengths[at] = strength;
    strongest = std::max(strongest, strength);
    sum += std::abs(a.values[at] * level.modes[a.columns[at]]);
  }
  is_dominant = sum < (1 + kDominance) * std::abs(diagonal * level.modes[node]);
}

void MeasureBlocks(const Level& level, const double* scales, int64_t node, Links& links,
                   float& strongest, bool& is_dominant) {
  const BlockRows& a = level.a;
  const int size = level.block_size();
  double others[kMaxBlockSize] = {};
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
    links.strengths[at] = static_cast<float>(std::sqrt(squares));
    strongest = std::max(strongest, links.strengths[at]);
  }
  is_dominant = strongest < kDominance;
  for (int r = 0; r < size; ++r) {
    const double scale = scales[node * size + r];
    is_dominant = is_dominant && others[r] * scale * scale < kDominance;
  }
}

// Vaněk's greedy rule: a node whose strong neighbours are all free is a root, and takes them. The
// nodes that remain join a neighbour.
class Aggregator {
 public:
  Aggregator(Team& team, const BlockRows& a, const Links& links)
      : team_(team), a_(a), links_(links), roots_(a.nodes()) {}

  absl::StatusOr<Aggregates> Run() && {
    HETD_RETURN_IF_ERROR(ForEach(team_, a_.nodes(), kChunkElements, [&](int64_t node) {
      roots_[node] = std::isinf(links_.thresholds[node]) ? Aggregates::kNone : kUntried;
    }));
    HETD_RETURN_IF_ERROR(ChooseRoots());
    Aggregates result;
    result.of_node.resize(a_.nodes());
    HETD_RETURN_IF_ERROR(ForEach(team_, a_.nodes(), a_.grain(), [&](int64_t node) {
      result.of_node[node] = roots_[node] == kPassedOver ? RootToJoin(node) : roots_[node];
    }));
    HETD_RETURN_IF_ERROR(Number(result));
    return result;
  }

 private:
  static constexpr int32_t kUntried = -2, kPassedOver = -3;
  static constexpr int64_t kFirstBand = 1 << 14, kBandGrowth = 4;

  // Every other band is swept at once. A node may reach half way into the bands beside its own, so
  // that no two sweeps meet. One that reaches further waits for wider bands.
  absl::Status ChooseRoots() {
    for (int64_t band = kFirstBand;; band *= kBandGrowth) {
      const int64_t bands = CeilDiv(a_.nodes(), band);
      std::atomic<bool> has_deferred = false;
      for (const int parity : {0, 1}) {
        HETD_RETURN_IF_ERROR(ForEach(team_, (bands + 1 - parity) / 2, 1, [&](int64_t k) {
          const int64_t first = (2 * k + parity) * band;
          if (!Sweep(first, std::min(first + band, a_.nodes()), band / 2)) has_deferred = true;
        }));
      }
      if (!has_deferred) return absl::OkStatus();
    }
  }

  // Stops at the first node that reaches too far, so that the roots are still taken in order.
  bool Sweep(int64_t first, int64_t end, int64_t reach) {
    for (int64_t node = first; node < end; ++node) {
      if (roots_[node] != kUntried) continue;
      const BlockRows::Row row = a_.rows[node];
      bool is_root = false;
      for (int64_t at = row.first; at < row.end(); ++at) {
        const int32_t other = a_.columns[at];
        if (!links_.IsStrong(node, at, other)) continue;
        if (std::abs(other - node) > reach) return false;
        is_root = roots_[other] < 0;
        if (!is_root) break;
      }
      roots_[node] = is_root ? static_cast<int32_t>(node) : kPassedOver;
      for (int64_t at = row.first; is_root && at < row.end(); ++at) {
        if (links_.IsStrong(node, at, a_.columns[at])) roots_[a_.columns[at]] = roots_[node];
      }
    }
    return true;
  }

  // That of its strongest neighbour that has one, or else itself.
  int32_t RootToJoin(int64_t node) const {
    auto root = static_cast<int32_t>(node);
    float strongest = 0;
    for (int64_t at = a_.rows[node].first, end = a_.rows[node].end(); at < end; ++at) {
      const int32_t other = roots_[a_.columns[at]];
      if (other < 0 || !(links_.strengths[at] > strongest)) continue;
      root = other;
      strongest = links_.strengths[at];
    }
    return root;
  }

  // Replaces each node's root by the number of its aggregate.
  absl::Status Number(Aggregates& result) {
    LargeVector<int32_t>&of_node = result.of_node, &numbers = roots_;
    const auto count = [&](int64_t first, int64_t end, int64_t& roots) {
      for (int64_t node = first; node < end; ++node) roots += of_node[node] == node ? 1 : 0;
    };
    HETD_ASSIGN_OR_RETURN(auto firsts,
                          prepared::MapChunks<int64_t>(team_, a_.nodes(), kChunkElements, count));
    for (int64_t& first : firsts) result.count += std::exchange(first, result.count);
    HETD_RETURN_IF_ERROR(
        ForEachChunk(team_, a_.nodes(), kChunkElements, [&](int64_t first, int64_t end) {
          auto next = static_cast<int32_t>(firsts[first / kChunkElements]);
          for (int64_t node = first; node < end; ++node) {
            numbers[node] = next;
            next += of_node[node] == node ? 1 : 0;
          }
        }));
    return ForEach(team_, a_.nodes(), kChunkElements, [&](int64_t node) {
      if (of_node[node] >= 0) of_node[node] = numbers[of_node[node]];
    });
  }

  Team& team_;
  const BlockRows& a_;
  const Links& links_;
  LargeVector<int32_t> roots_;
};

}  // namespace

absl::StatusOr<Links> MeasureLinks(Team& team, const Level& level, double fraction) {
  const int size = level.block_size();
  const bool is_signed = size == 1 && level.mode_count == 1;
  LargeVector<double> scales(level.order());
  HETD_RETURN_IF_ERROR(ForEach(team, level.nodes(), kChunkElements / 4, [&](int64_t node) {
    for (int64_t k = 0, i = node * size; k < size; ++k, ++i) {
      const double scale = level.inverse[i * size + k] == 0
                               ? 0
                               : 1 / std::sqrt(std::abs(level.diagonal[i * size + k]));
      scales[i] = is_signed && level.modes[i] < 0 ? -scale : scale;
    }
  }));
  Links links;
  links.strengths.resize(level.a.entries);
  links.thresholds.resize(level.nodes());
  HETD_RETURN_IF_ERROR(ForEach(team, level.nodes(), level.a.grain(), [&](int64_t node) {
    float strongest = 0;
    bool is_dominant = false;
    if (is_signed) {
      MeasureNumbers(level, scales.data(), node, links, strongest, is_dominant);
    } else {
      MeasureBlocks(level, scales.data(), node, links, strongest, is_dominant);
    }
    links.thresholds[node] = is_dominant || strongest == 0
                                 ? INFINITY
                                 : std::sqrt(static_cast<float>(fraction) * strongest);
  }));
  return links;
}

absl::StatusOr<Aggregates> Aggregate(Team& team, const BlockRows& a, const Links& links) {
  return Aggregator(team, a, links).Run();
}

}  // namespace hetd::sparse::multigrid
