#include "kernels/fem/free_system.h"

#include <algorithm>
#include <cmath>
#include <numeric>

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

}  // namespace

absl::StatusOr<FreeSystem> FreeSystem::Create(Team& team, const Equations& whole,
                                              absl::Span<const double> fixed, bool is_forced) {
  const Pattern pattern = whole.pattern();
  FreeSystem free;
  std::vector<int32_t> new_rows(fixed.size(), -1);
  double least = HUGE_VAL, most = -HUGE_VAL;
  for (int32_t row = 0; row < pattern.rows(); ++row) {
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
  const auto write = [&](int64_t first, int64_t end, RowWriter& writer) {
    for (int64_t i = first; i < end; ++i) {
      const int32_t row = free.unknowns[i];
      double sum = whole.sums[row], others = 0;
      double rhs = (is_forced ? whole.rhs[row] : 0) - free.offset * sum;
      size_t diagonal = 0;
      for (int64_t at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
        const int32_t column = pattern.columns[at];
        const double value = whole.values[at];
        if (new_rows[column] < 0) {
          sum -= value;
          rhs -= value * (fixed[column] - free.offset);
          continue;
        }
        if (column == row) {
          diagonal = writer.values.size();
        } else {
          others += value;
        }
        writer.Add(new_rows[column], value);
      }
      writer.values[diagonal] = sum - others;
      writer.EndRow();
      result.sums[i] = sum;
      result.rhs[i] = rhs;
    }
  };
  HETD_RETURN_IF_ERROR(BuildRows(team, std::ssize(free.unknowns), write, result));
  return free;
}

}  // namespace hetd::fem
