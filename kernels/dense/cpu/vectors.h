// The host's element-wise operations and reductions. primitives.h has their contracts.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/backends/cpu/blas.h"
#include "kernels/dense/cpu/strided.h"
#include "kernels/dense/primitives/primitives.h"

namespace hetd::dense::cpu {

using hetd::cpu::Blas;

void Map(const Blas& blas, Mapping mapping, Complex alpha, Complex beta, const Block& x,
         const Block& y);
// In either precision.
void Convert(const Block& x, const Block& y);
void Sum(const Blas& blas, const Block& x, const std::optional<Block>& y, const Block& result);
void MeasureColumns(Measure measure, const Block& x, const Block& sizes);
int64_t Argmax(const Block& x);

// For a block that is stored by rows or by columns.
template <typename Real>
hetd::cpu::Matrix<Real> ForLibrary(const Strided<Real>& a) {
  const bool by_rows = a.row_stride != 1;
  return {a.data, a.rows, a.cols,
          by_rows ? std::max(a.row_stride, a.cols) : std::max(a.col_stride, a.rows), by_rows};
}

// What to multiply numbers by, whose squares have this sum, before they are squared again.
template <typename Real>
Real SafeScale(Real sum_of_squares) {
  constexpr SafeSquares kSafe = sizeof(Real) == 4 ? kSafeInF32 : kSafeInF64;
  if (sum_of_squares < kSafe.least) return kSafe.boost;
  return sum_of_squares > kSafe.most ? 1 / kSafe.boost : 1;
}

}  // namespace hetd::dense::cpu
