#include "kernels/sparse/multigrid/block_prolongation.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/sparse/storage/accumulator.h"

namespace hetd::sparse::multigrid {
namespace {

using scheduler::Team;

// On aggregate J the modes are B = Q R, and the tentative prolongation is Q = B R⁻¹. Each of these
// has a square block for each aggregate.
struct Factors {
  LargeVector<double> r;
  LargeVector<double> inverse;  // With a column of zeros for a mode that depends on the others.
};

// A row for each aggregate, whose columns are its nodes.
absl::StatusOr<BlockRows> MembersOf(Team& team, const Aggregates& aggregates) {
  const int64_t nodes = std::ssize(aggregates.of_node);
  BlockRows map = BlockRows::WithRoom(1, 1, nodes, aggregates.count, nodes);
  const auto write = [&](int64_t node, int, RowWriter& writer) {
    writer.Reserve(1);
    if (aggregates.of_node[node] != Aggregates::kNone)
      *writer.Append(aggregates.of_node[node], 1) = 1;
  };
  HETD_RETURN_IF_ERROR(WriteRows(team, prepared::kChunkElements / 4, map, [] { return 0; }, write));
  return Transposed(team, map);
}

// Modified Gram and Schmidt on the `count` columns of `q`, which is stored by rows. `r` and
// `inverse` start as zeros.
void Orthonormalise(std::vector<double>& q, int64_t count, double* r, double* inverse) {
  // Rotations about a far point differ from translations only in their last digits.
  constexpr double kDependent = 1e-10;
  const auto dot = [&](int64_t j, int64_t k) {
    double sum = 0;
    for (size_t row = 0; row < q.size(); row += count) sum += q[row + j] * q[row + k];
    return sum;
  };
  for (int64_t k = 0; k < count; ++k) {
    const double before = std::sqrt(dot(k, k));
    inverse[k * count + k] = 1;
    for (int64_t j = 0; j < k; ++j) {
      const double part = r[j * count + k] = dot(j, k);
      for (size_t row = 0; row < q.size(); row += count) q[row + k] -= part * q[row + j];
      for (int64_t i = 0; i <= j; ++i) inverse[i * count + k] -= part * inverse[i * count + j];
    }
    const double rest = std::sqrt(dot(k, k)), scale = rest > kDependent * before ? 1 / rest : 0;
    r[k * count + k] = scale > 0 ? rest : 0;
    for (size_t row = 0; row < q.size(); row += count) q[row + k] *= scale;
    for (int64_t i = 0; i <= k; ++i) inverse[i * count + k] *= scale;
  }
}

absl::Status WriteProlongation(auto size, auto modes, Team& team, const BlockLevel& level,
                               const BlockLinks& links, const Aggregates& aggregates,
                               const Factors& factors, double step, BlockRows& p) {
  const BlockRows& a = level.a;
  const auto area = AreaOf(size, modes);
  const double inverse_step = step > 0 ? 1 / step : 0;
  const auto write = [&](int64_t node, auto& sum, RowWriter& writer) {
    const int32_t own = aggregates.of_node[node];
    if (own == Aggregates::kNone) return;
    if (step == 0) {
      writer.Reserve(1);
      SetBlockProduct(size, modes, modes, &level.modes[node * area],
                      &factors.inverse[int64_t{own} * modes * modes], writer.Append(own, area));
      return;
    }
    const BlockRows::Row row = a.rows[node];
    // The sums are of A B − D B / step, by aggregates.
    double near[kMaxBlockArea], left[kMaxBlockArea];
    sum.Reserve(row.size + 1);
    SetBlockProduct(size, size, modes, &level.diagonal[node * size * size],
                    &level.modes[node * area], near);
    for (int k = 0; k < area; ++k) near[k] *= -inverse_step;
    for (int64_t at = row.first; at < row.end(); ++at) {
      const int32_t other = a.columns[at], theirs = aggregates.of_node[other];
      if (theirs == Aggregates::kNone) continue;
      const double *const block = &a.values[at * size * size],
                          *const mode = &level.modes[int64_t{other} * area];
      if (theirs == own || !links.IsStrong(node, at)) {
        AddBlockProduct(size, size, modes, block, mode, near);
      } else {
        AddBlockProduct(size, size, modes, block, mode, sum.At(theirs));
      }
    }
    std::copy_n(near, int{area}, sum.At(own));
    for (int k = 0; k < size * size; ++k) left[k] = -step * level.inverse[node * size * size + k];
    writer.Reserve(sum.size());
    sum.Drain([&](int32_t column, const double* block) {
      SetBlockProduct(size, size, modes, left, block, near);
      SetBlockProduct(size, modes, modes, near, &factors.inverse[int64_t{column} * modes * modes],
                      writer.Append(column, area));
    });
  };
  const auto make = [&] { return Accumulator(size, modes, aggregates.count); };
  return WriteRows(team, a.grain(), p, make, write);
}

absl::StatusOr<Factors> FactorModes(Team& team, const BlockLevel& level,
                                    const Aggregates& aggregates) {
  const int64_t count = level.mode_count, area = count * count, height = level.block_size * count;
  Factors factors;
  HETD_ASSIGN_OR_RETURN(const BlockRows members, MembersOf(team, aggregates));
  factors.r.resize(aggregates.count * area);
  factors.inverse.resize(factors.r.size());
  const auto factor = [&](int64_t first, int64_t end) {
    std::fill_n(&factors.r[first * area], (end - first) * area, 0);
    std::fill_n(&factors.inverse[first * area], (end - first) * area, 0);
    std::vector<double> q;
    for (int64_t j = first; j < end; ++j) {
      q.clear();
      for (int64_t at = members.rows[j].first; at < members.rows[j].end(); ++at) {
        const double* const modes = &level.modes[members.columns[at] * height];
        q.insert(q.end(), modes, modes + height);
      }
      Orthonormalise(q, count, &factors.r[j * area], &factors.inverse[j * area]);
    }
  };
  const int64_t grain = members.grain() / (height * count) + 1;
  HETD_RETURN_IF_ERROR(prepared::ForEachChunk(team, aggregates.count, grain, factor));
  return factors;
}

}  // namespace

absl::StatusOr<Prolongation> SmoothProlongation(Team& team, const BlockLevel& level,
                                                const BlockLinks& links,
                                                const Aggregates& aggregates, double step) {
  HETD_ASSIGN_OR_RETURN(Factors factors, FactorModes(team, level, aggregates));
  BlockRows p = BlockRows::WithRoom(level.block_size, level.mode_count, level.nodes,
                                    aggregates.count, level.a.entries + level.nodes);
  HETD_RETURN_IF_ERROR(WithSizes(p.height, p.width, [&](auto size, auto modes) {
    return WriteProlongation(size, modes, team, level, links, aggregates, factors, step, p);
  }));
  return Prolongation{std::move(p), std::move(factors.r)};
}

}  // namespace hetd::sparse::multigrid
