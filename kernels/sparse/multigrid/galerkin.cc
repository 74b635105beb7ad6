// Each row of R A is multiplied by P at once, so neither R A nor A P is ever stored.
#include "kernels/sparse/multigrid/galerkin.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/sparse/multigrid/tuning.h"
#include "kernels/sparse/storage/accumulator.h"
#include "kernels/sparse/storage/row_sum.h"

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
                          const BlockLevel& fine, const BlockRows& p, BlockLevel& coarse) {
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
    return std::pair(Accumulator(modes, size, fine.nodes), Accumulator(modes, modes, p.cols));
  };
  return WriteRows(team, r.grain() / 8 + 1, coarse.a, make, write);
}

// For single numbers. The next row's factors mostly follow this one's in memory, in too many
// places for the hardware's prefetcher.
class ScalarRows {
 public:
  ScalarRows(const BlockRows& r, const ScalarLevel& fine, const BlockRows& p)
      : r_(r), a_(fine.a), p_(p), ra_(fine.nodes), rap_(p.cols) {}

  void Write(int64_t node, RowWriter& writer) {
    MultiplyByA(r_.rows[node]);
    const int64_t count = ListTerms(ra_.Finish());
    rap_.Add(count, [columns = columns_.data(), terms = terms_.data()](int64_t k) {
      return std::pair(columns[k], terms[k]);
    });
    const absl::Span<const int32_t> columns = rap_.Finish();
    writer.Reserve(std::ssize(columns));
    for (const int32_t column : columns) {
      const double sum = rap_.Take(column);
      writer.AppendIfAny(sum != 0 ? column : -1, sum);
    }
  }

 private:
  static constexpr int kBatch = BlockRows::kSlack, kRowsAhead = 16, kEntriesAhead = 48;

  void MultiplyByA(BlockRows::Row row) {
    const SlicedRows<double> a = a_;
    for (int64_t at = row.first; at < row.end(); ++at) {
      const double factor = r_.values[at];
      const auto add = [&](const Slice& slice, const auto* offsets, const double* values) {
        const int64_t steps = slice.steps, first = slice.min_column;
        __builtin_prefetch(&slice + 4);
        __builtin_prefetch(offsets + steps * kSlice);
        ra_.Add(steps, [&](int64_t step) {
          __builtin_prefetch(values + (steps + step) * kSlice);
          return std::pair(first + offsets[step * kSlice], factor * values[step * kSlice]);
        });
      };
      a.WithRow(r_.columns[at], add);
    }
  }

  // Of that row times P. A loop over each of its short rows would end in a mispredicted branch, so
  // they are copied in whole batches. Returns their number.
  int64_t ListTerms(absl::Span<const int32_t> nodes) {
    const BlockRows::Row* const rows = p_.rows.data();
    const int32_t* const columns = p_.columns.data();
    const double* const values = p_.values.data();
    int64_t count = 0;
    for (const int32_t node : nodes) {
      const int64_t first = rows[node].first, size = rows[node].size;
      const double factor = ra_.Take(node);
      __builtin_prefetch(rows + node + kRowsAhead);
      __builtin_prefetch(columns + first + kEntriesAhead);
      __builtin_prefetch(values + first + kEntriesAhead);
      if (count + size + kBatch > std::ssize(columns_)) [[unlikely]] {
        columns_.resize(2 * (count + size + kBatch));
        terms_.resize(columns_.size());
      }
      int64_t done = 0;
      do {
        std::memcpy(&columns_[count + done], columns + first + done, kBatch * sizeof(int32_t));
        ScaleBatch(factor, values + first + done, &terms_[count + done]);
      } while ((done += kBatch) < size);
      count += size;
    }
    return count;
  }

  static void ScaleBatch(double factor, const double* __restrict from, double* __restrict to) {
    for (int k = 0; k < kBatch; ++k) to[k] = factor * from[k];
  }

  const BlockRows& r_;
  const SlicedRows<double>& a_;
  const BlockRows& p_;
  RowSum ra_, rap_;
  std::vector<int32_t> columns_;
  std::vector<double> terms_;
};

absl::Status WriteProduct(scheduler::Team& team, const BlockRows& r, const ScalarLevel& fine,
                          const BlockRows& p, BlockLevel& coarse) {
  const auto write = [&](int64_t node, ScalarRows& rows, RowWriter& writer) {
    SetMasses(Fixed<1>(), Fixed<1>(), r, fine, node, coarse);
    rows.Write(node, writer);
  };
  const auto make = [&] { return ScalarRows(r, fine, p); };
  return WriteRows(team, r.grain() / 2 + 1, coarse.a, make, write);
}

void ForEachNeighbour(const BlockRows& a, int64_t node, const auto& visit) {
  for (int64_t at = a.rows[node].first; at < a.rows[node].end(); ++at) visit(a.columns[at]);
}
void ForEachNeighbour(const SlicedRows<double>& a, int64_t node, const auto& visit) {
  a.ForEachIn(node, [&](int32_t column, double) { visit(column); });
}

// The products of blocks in all rows, from a sample.
double EstimateWork(const BlockRows& r, const auto& a, const BlockRows& p) {
  constexpr int64_t kSamples = 31;
  const int64_t samples = std::min(kSamples, r.nodes());
  int64_t work = 0;
  std::vector<bool> is_reached;
  for (int64_t sample = 0; sample < samples; ++sample) {
    is_reached.assign(p.nodes(), false);
    const BlockRows::Row own = r.rows[(2 * sample + 1) * r.nodes() / (2 * samples)];
    for (int64_t at = own.first; at < own.end(); ++at) {
      ForEachNeighbour(a, r.columns[at], [&](int32_t node) {
        work += 1 + (is_reached[node] ? 0 : p.rows[node].size);
        is_reached[node] = true;
      });
    }
  }
  return static_cast<double>(work) / static_cast<double>(samples) * static_cast<double>(r.nodes());
}

// An empty level for the product. `a` has so many blocks.
absl::StatusOr<BlockLevel> MakeRoom(const BlockRows& r, const auto& a, int64_t blocks,
                                    const BlockRows& p) {
  constexpr double kBrief = 1e7;
  if (EstimateWork(r, a, p) > kMaxProductWork * static_cast<double>(blocks) + kBrief)
    return absl::ResourceExhaustedError("a coarse level would fill in");
  const int size = p.height, modes = p.width;
  const double numbers =
      kMaxFill * static_cast<double>(blocks) * size * size + kCoarsestOrder * kCoarsestOrder;
  const auto capacity =
      std::min(static_cast<int64_t>(numbers) / (int64_t{modes} * modes), p.cols * p.cols);
  BlockLevel coarse(BlockRows::WithRoom(modes, modes, p.cols, p.cols, capacity), modes);
  coarse.masses.resize(coarse.order());
  return coarse;
}

}  // namespace

absl::StatusOr<BlockLevel> GalerkinProduct(scheduler::Team& team, const BlockRows& r,
                                           const BlockLevel& fine, const BlockRows& p) {
  HETD_ASSIGN_OR_RETURN(BlockLevel coarse, MakeRoom(r, fine.a, fine.a.entries, p));
  HETD_RETURN_IF_ERROR(WithSizes(p.height, p.width, [&](auto height, auto width) {
    return WriteProduct(height, width, team, r, fine, p, coarse);
  }));
  return coarse;
}

absl::StatusOr<ScalarLevel> GalerkinProduct(scheduler::Team& team, const BlockRows& r,
                                            const ScalarLevel& fine, const BlockRows& p) {
  HETD_ASSIGN_OR_RETURN(BlockLevel coarse, MakeRoom(r, fine.a, fine.a.stored(), p));
  HETD_RETURN_IF_ERROR(WriteProduct(team, r, fine, p, coarse));
  return ScalarLevel::Of(team, coarse);
}

}  // namespace hetd::sparse::multigrid
