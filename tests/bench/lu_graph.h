// The task graph that both hetd and StarPU are given: tiled LU without pivoting.
#pragma once

#include <cstdint>

#include "tests/support/reference.h"

namespace hetd::bench {

enum class LuKernel : uint8_t { kGetrf, kSolveLower, kSolveUpper, kGemm };

// Calls visit(kernel, k, i, j) for each task, in program order. The task updates tile (i, j) in
// step k. A solve also reads tile (k, k), and a product reads tiles (i, k) and (k, j).
template <typename Visit>
void ForEachLuTask(int64_t grid, const Visit& visit) {
  for (int64_t k = 0; k < grid; ++k) {
    visit(LuKernel::kGetrf, k, k, k);
    for (int64_t i = k + 1; i < grid; ++i) {
      visit(LuKernel::kSolveLower, k, k, i);
      visit(LuKernel::kSolveUpper, k, i, k);
    }
    for (int64_t i = k + 1; i < grid; ++i) {
      for (int64_t j = k + 1; j < grid; ++j) visit(LuKernel::kGemm, k, i, j);
    }
  }
}

constexpr int64_t LuTaskCount(int64_t grid) { return grid * (grid + 1) * (2 * grid + 1) / 6; }

// It is random and diagonally dominant, so it needs no pivoting.
inline test::Dense LuMatrix(int64_t n) {
  return test::Dense::Random(n, n, 1, /*diagonal=*/static_cast<double>(n + 1));
}

}  // namespace hetd::bench
