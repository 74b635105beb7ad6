// The host's loops down columns, compiled for each instruction set and chosen at run time.
#pragma once

#include <cstdint>

#include "kernels/dense/cpu/strided.h"

namespace hetd::dense::cpu {

// The widest strip that `eliminate` takes.
inline constexpr int kStripWidth = 8;

// Real is float or double.
template <typename Real>
struct RealLoops {
  static const RealLoops& Get();

  // One step of left-looking LU on `rows` rows of a column-major strip, whose first `done` columns
  // are multipliers. In one pass over the strip it
  //   multiplies column done - 1 by `scale`, which finishes that column,
  //   subtracts from column `done` each earlier column k times u[k],
  // and returns the first row of column `done` with the largest magnitude. NaN counts as largest.
  int64_t (*eliminate)(Real* strip, int64_t stride, int64_t rows, int done, Real scale,
                       const Real* u);
  // Σ |x[i]|
  Real (*sum_of_magnitudes)(const Real* x, int64_t size);
  // Σ (scale x[i])²
  Real (*sum_of_squares)(const Real* x, int64_t size, Real scale);
};

// y += alpha a x, for columns x and y. T is real or complex.
template <typename T>
void AddProduct(T alpha, const Strided<T>& a, const Strided<T>& x, const Strided<T>& y);

}  // namespace hetd::dense::cpu
