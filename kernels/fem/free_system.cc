#include "kernels/fem/free_system.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "base/status_macros.h"

namespace hetd::fem {
namespace {

// The constant that balances the equations as a whole, such as the mean over a cooled surface.
double LevelOf(const Equations& whole) {
  double hold = 0, size = 0;
  for (const double sum : whole.sums) {
    hold += sum;
    size += std::abs(sum);
  }
  // Some second-order nodes have negative sums. But where sums all but cancel, there is no level.
  return hold > size / 4 ? std::accumulate(whole.rhs.begin(), whole.rhs.end(), 0.0) / hold : 0;
}

// For a loop over `rows`, which may be scattered. Returns where the entries of a later one begin.
[[gnu::always_inline]] inline int64_t LookAhead(const Pattern& pattern,
                                                absl::Span<const int32_t> rows, int64_t i) {
  constexpr int64_t kAhead = 6;
  const int64_t last = std::ssize(rows) - 1;
  __builtin_prefetch(&pattern.starts[rows[std::min(i + 2 * kAhead, last)]]);
  const int64_t start = pattern.starts[rows[std::min(i + kAhead, last)]];
  __builtin_prefetch(&pattern.columns[start]);
  __builtin_prefetch(&pattern.columns[start] + 15);
  return start;
}

// Of the `rows` that stay, without the columns that go. Its own columns are left to be set.
absl::StatusOr<std::shared_ptr<Sparsity>> MeasureRows(Team& team, const Pattern& pattern,
                                                      absl::Span<const int32_t> rows,
                                                      absl::Span<const int32_t> new_rows) {
  auto sparsity = std::make_shared<Sparsity>();
  LargeVector<int64_t>& starts = sparsity->starts;
  starts.resize(rows.size() + 1);
  starts[0] = 0;
  HETD_RETURN_IF_ERROR(ForEach(team, std::ssize(rows), kChunkCells, [&](int64_t i) {
    LookAhead(pattern, rows, i);
    starts[i + 1] = std::ranges::count_if(pattern.row(rows[i]),
                                          [&](int32_t column) { return new_rows[column] >= 0; });
  }));
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  sparsity->columns.resize(starts.back());
  return sparsity;
}

absl::Status SortRows(Team& team, Sparsity& sparsity, LargeVector<double>& values) {
  return ForEachChunk(team, sparsity.view().rows(), kChunkRows, [&](int64_t first, int64_t end) {
    std::vector<std::pair<int32_t, double>> entries;
    for (int64_t row = first; row < end; ++row) {
      entries.clear();
      for (int64_t at = sparsity.starts[row]; at < sparsity.starts[row + 1]; ++at)
        entries.emplace_back(sparsity.columns[at], values[at]);
      std::ranges::sort(entries, {}, &std::pair<int32_t, double>::first);
      for (int64_t at = sparsity.starts[row]; const auto& [column, value] : entries) {
        sparsity.columns[at] = column;
        values[at++] = value;
      }
    }
  });
}

}  // namespace

absl::StatusOr<FreeSystem> FreeSystem::Create(Team& team, const Equations& whole,
                                              absl::Span<const double> fixed,
                                              absl::Span<const int32_t> order, bool is_forced) {
  const Pattern pattern = whole.pattern();
  FreeSystem free;
  std::vector<int32_t> new_rows(fixed.size(), -1);
  double least = HUGE_VAL, most = -HUGE_VAL;
  for (int32_t turn = 0; turn < pattern.rows(); ++turn) {
    const int32_t row = turn < std::ssize(order) ? order[turn] : turn;
    if (!std::isnan(fixed[row])) {
      least = std::min(least, fixed[row]);
      most = std::max(most, fixed[row]);
    } else if (!pattern.IsUnused(row)) {
      new_rows[row] = static_cast<int32_t>(free.unknowns.size());
      free.unknowns.push_back(row);
    }
  }
  free.offset = least <= most ? std::clamp(0.0, least, most) : is_forced ? LevelOf(whole) : 0;

  Equations& result = free.equations;
  result.rhs.resize(free.unknowns.size());
  result.sums.resize(free.unknowns.size());
  HETD_ASSIGN_OR_RETURN(const auto sparsity, MeasureRows(team, pattern, free.unknowns, new_rows));
  result.sparsity = sparsity;
  result.values.resize(sparsity->columns.size());
  const auto write = [&](int64_t i) {
    const double* const later = &whole.values[LookAhead(pattern, free.unknowns, i)];
    __builtin_prefetch(later);
    __builtin_prefetch(later + 8);
    const int32_t row = free.unknowns[i];
    double sum = whole.sums[row], others = 0;
    double rhs = (is_forced ? whole.rhs[row] : 0) - free.offset * sum;
    int64_t to = sparsity->starts[i], diagonal = to;
    for (int64_t at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
      const int32_t column = pattern.columns[at];
      const double value = whole.values[at];
      if (new_rows[column] < 0) {
        sum -= value;
        rhs -= value * (fixed[column] - free.offset);
        continue;
      }
      if (column == row) {
        diagonal = to;
      } else {
        others += value;
      }
      sparsity->columns[to] = new_rows[column];
      result.values[to++] = value;
    }
    result.values[diagonal] = sum - others;
    result.sums[i] = sum;
    result.rhs[i] = rhs;
  };
  HETD_RETURN_IF_ERROR(ForEach(team, std::ssize(free.unknowns), kChunkCells, write));
  if (!order.empty()) HETD_RETURN_IF_ERROR(SortRows(team, *sparsity, result.values));
  return free;
}

}  // namespace hetd::fem
