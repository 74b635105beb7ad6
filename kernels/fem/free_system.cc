#include "kernels/fem/free_system.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"

namespace hetd::fem {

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
  if (least <= most) free.offset = std::clamp(0.0, least, most);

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
