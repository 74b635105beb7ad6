// Each row of R A is multiplied by P at once, so neither R A nor A P is ever stored.
#include "kernels/sparse/multigrid/galerkin.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/sparse/multigrid/tuning.h"
#include "kernels/sparse/storage/accumulator.h"
#include "kernels/sparse/storage/row_combiner.h"

namespace hetd::sparse::multigrid {
namespace {

// sum += factor times a row of `matrix`, where the blocks are m x k and k x n.
[[gnu::always_inline]] inline void AddRow(auto m, auto k, auto n, const double* factor,
                                          const BlockRows& matrix, int64_t index, auto& sum) {
  const BlockRows::Row row = matrix.rows[index];
  const int32_t* const columns = matrix.columns.data() + row.first;
  const double* const values = matrix.values.data() + row.first * k * n;
  double own[kMaxBlockArea];  // The compiler then knows that the sums leave it alone.
  std::copy_n(factor, m * k, own);
  sum.Reserve(row.size);
  for (int64_t i = 0; i < row.size; ++i)
    AddBlockProduct(m, k, n, own, values + i * k * n, sum.At(columns[i]));
}

void SetMasses(auto size, auto modes, const BlockRows& r, const Level& fine, int64_t node,
               Level& coarse) {
  double masses[kMaxBlockSize] = {};
  for (int64_t at = r.rows[node].first, end = r.rows[node].end(); at < end; ++at) {
    const double* const block = &r.values[at * modes * size];
    const double* const theirs = &fine.masses[int64_t{r.columns[at]} * size];
    __builtin_prefetch(theirs + 16);
    __builtin_prefetch(block + 128);
    __builtin_prefetch(&r.columns[at] + 128);
    for (int i = 0; i < modes; ++i) {
      for (int j = 0; j < size; ++j)
        masses[i] += block[i * size + j] * block[i * size + j] * theirs[j];
    }
  }
  std::copy_n(masses, int{modes}, &coarse.masses[node * modes]);
}

absl::Status WriteProduct(auto size, auto modes, scheduler::Team& team, const BlockRows& r,
                          const Level& fine, const BlockRows& p, Level& coarse) {
  const auto write = [&](int64_t node, auto& sums, RowWriter& writer) {
    SetMasses(size, modes, r, fine, node, coarse);
    for (int64_t at = r.rows[node].first, end = r.rows[node].end(); at < end; ++at)
      AddRow(modes, size, size, &r.values[at * modes * size], fine.a, r.columns[at], sums.first);
    sums.first.Drain([&](int32_t column, const double* block) {
      AddRow(modes, size, modes, block, p, column, sums.second);
    });
    writer.Reserve(sums.second.size());
    sums.second.Drain([&](int32_t column, const double* block) {
      std::copy_n(block, modes * modes, writer.Append(column, modes * modes));
    });
  };
  const auto make = [&] {
    return std::pair(Accumulator(modes, size, fine.nodes()), Accumulator(modes, modes, p.cols));
  };
  return WriteRows(team, r.grain() / 8 + 1, coarse.a, make, write);
}

absl::Status WriteProduct(Fixed<1> one, Fixed<1>, scheduler::Team& team, const BlockRows& r,
                          const Level& fine, const BlockRows& p, Level& coarse) {
  const auto write = [&](int64_t node, std::pair<RowCombiner, RowCombiner>& sums,
                         RowWriter& writer) {
    SetMasses(one, one, r, fine, node, coarse);
    const BlockRows::Row row = r.rows[node];
    const RowCombiner::Row own = {absl::MakeSpan(&r.columns[row.first], row.size),
                                  &r.values[row.first]};
    const auto [columns, values] = sums.second.Combine(p, sums.first.Combine(fine.a, own));
    writer.Reserve(std::ssize(columns));
    for (size_t k = 0; k < columns.size(); ++k) *writer.Append(columns[k], one) = values[k];
  };
  const auto make = [&] { return std::pair(RowCombiner(fine.nodes()), RowCombiner(p.cols)); };
  return WriteRows(team, r.grain() / 2 + 1, coarse.a, make, write);
}

// The products of blocks in all rows, from a sample.
double EstimateWork(const BlockRows& r, const BlockRows& a, const BlockRows& p) {
  constexpr int64_t kSamples = 31;
  const int64_t samples = std::min(kSamples, r.nodes());
  int64_t work = 0;
  std::vector<bool> is_reached;
  for (int64_t sample = 0; sample < samples; ++sample) {
    is_reached.assign(a.nodes(), false);
    const BlockRows::Row own = r.rows[(2 * sample + 1) * r.nodes() / (2 * samples)];
    for (int64_t at = own.first; at < own.end(); ++at) {
      const BlockRows::Row row = a.rows[r.columns[at]];
      for (const int32_t node : absl::MakeConstSpan(a.columns).subspan(row.first, row.size)) {
        work += 1 + (is_reached[node] ? 0 : p.rows[node].size);
        is_reached[node] = true;
      }
    }
  }
  return static_cast<double>(work) / static_cast<double>(samples) * static_cast<double>(r.nodes());
}

}  // namespace

absl::StatusOr<Level> GalerkinProduct(scheduler::Team& team, const BlockRows& r, const Level& fine,
                                      const BlockRows& p) {
  constexpr double kBrief = 1e7;
  if (EstimateWork(r, fine.a, p) > kMaxProductWork * static_cast<double>(fine.a.entries) + kBrief)
    return absl::ResourceExhaustedError("a coarse level would fill in");
  const int size = p.height, modes = p.width;
  const double numbers = kMaxFill * static_cast<double>(fine.a.entries) * size * size +
                         kCoarsestOrder * kCoarsestOrder;
  const auto capacity =
      std::min(static_cast<int64_t>(numbers) / (int64_t{modes} * modes), p.cols * p.cols);
  Level coarse = {.a = BlockRows::WithRoom(modes, modes, p.cols, p.cols, capacity),
                  .mode_count = modes};
  coarse.masses.resize(coarse.order());
  HETD_RETURN_IF_ERROR(WithSizes(size, modes, [&](auto height, auto width) {
    return WriteProduct(height, width, team, r, fine, p, coarse);
  }));
  return coarse;
}

}  // namespace hetd::sparse::multigrid
