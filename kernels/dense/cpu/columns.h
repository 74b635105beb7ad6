// The vector loops at the bottom of the CPU's factorisations, compiled for each instruction set and
// chosen at run time. T is float or double.
#pragma once

#include <cstdint>

namespace hetd::dense {

// The widest strip that EliminateColumn takes.
inline constexpr int kStripWidth = 8;

// One step of left-looking LU on `rows` rows of a column-major strip, whose first `done` columns
// are multipliers. In one pass over the strip it
//   multiplies column done - 1 by `scale`, which finishes that column,
//   subtracts from column `done` each earlier column k times u[k],
// and returns the first row of column `done` with the largest magnitude. NaN counts as largest.
int64_t EliminateColumn(float* strip, int64_t stride, int64_t rows, int done, float scale,
                        const float* u);
int64_t EliminateColumn(double* strip, int64_t stride, int64_t rows, int done, double scale,
                        const double* u);

// The sum of |x[i]|.
float SumOfMagnitudes(const float* x, int64_t size);
double SumOfMagnitudes(const double* x, int64_t size);

}  // namespace hetd::dense
