#include "tests/bench/stencil.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hetd::bench {

Stencil::Stencil(int64_t edge) {
  const int64_t n = edge * edge * edge;
  const test::Dense noise = test::Dense::Random(n, 1, 1);
  starts = {0};
  for (int64_t row = 0; row < n; ++row) {
    for (int k = 0; k < 27; ++k) {
      const int64_t x = row % edge + k % 3 - 1, y = row / edge % edge + k / 3 % 3 - 1;
      const int64_t z = row / edge / edge + k / 9 - 1, column = x + edge * (y + edge * z);
      if (std::min({x, y, z}) < 0 || std::max({x, y, z}) >= edge) continue;
      columns.push_back(static_cast<int32_t>(column));
      values.push_back((column == row ? 27 : -1) +
                       0.01 * (noise.values[row] * noise.values[column]));
    }
    rhs.push_back(std::accumulate(values.begin() + starts.back(), values.end(), 0.0));
    starts.push_back(std::ssize(values));
  }
}

absl::Status Stencil::Check(const std::string& whose, const double* x) const {
  if (std::all_of(x, x + rhs.size(), [](double value) { return std::abs(value - 1) < 1e-5; }))
    return absl::OkStatus();
  return absl::InternalError(whose + " solution is wrong");
}

PeerMatrix::PeerMatrix(const Stencil& system, bool only_upper_triangle)
    : rows(static_cast<int>(system.rhs.size())),
      column_words(AllocateHuge(system.starts.back() / 2 + 1)),
      values(AllocateHuge(system.starts.back())) {
  int count = 0;
  for (int row = 0; row < rows; ++row) {
    for (int64_t at = system.starts[row]; at < system.starts[row + 1]; ++at) {
      if (only_upper_triangle && system.columns[at] < row) continue;
      columns()[count] = system.columns[at];
      values[count++] = system.values[at];
    }
    starts.push_back(count);
  }
}

}  // namespace hetd::bench
