// The implementations of the dense tile kernels, whose contracts are here. Every variant may rely
// on the shapes and types given, which tile_kernels.cc checks, but on nothing that tiles hold.
// Real tiles of one call are all f32 or all f64, and any tile may be transposed.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "scheduler/launch.h"

namespace hetd::dense {

using Variant = absl::Status (*)(const scheduler::Launch&);

// Written as kernel(tiles; scalars).
struct Variants {
  // fill(x; value): x = value.
  Variant fill;
  // copy(x, y): y = x, of one shape.
  Variant copy;
  // axpy(x, y; alpha): y += alpha x, of one shape.
  Variant axpy;
  // dot(x, y, result): the sum of x(i, j) y(i, j), in an order that shape and layout decide.
  Variant dot;
  // sum(x, result): the sum of x(i, j), likewise.
  Variant sum;
  // norm1(a, result): the largest column sum of |a(i, j)|, or NaN if a holds one.
  Variant norm1;
  // gemm(a, b, c; alpha, beta): c = alpha a b + beta c. With beta = 0, c is not read.
  Variant gemm;
  // trsm(t, b; upper, unit): b = t⁻¹ b, for the upper or lower triangle of the square t, with ones
  // for its diagonal if `unit`. It divides by the diagonal, whose reciprocal might overflow.
  Variant trsm;
  // getrf(a): the square a = L U without pivoting, L having a unit diagonal. Fails with BadPivot()
  // at the first pivot that is zero or not finite.
  Variant getrf;
  // getrf_panel(a, pivots; first_row): P a = L U with partial pivoting, for a with at least as many
  // rows as columns. `pivots` is an i32 column with an entry per column of a: row j was exchanged
  // with row pivots[j] - 1 - first_row. Fails as getrf does.
  Variant getrf_panel;
  // laswp(pivots, a; first_row, reverse): makes those exchanges in a, last first if `reverse`.
  // Fails with BadPivotIndex() rather than touch a row outside a.
  Variant laswp;
  // lu_update(panel, pivots, a; first_row): one step of LU on the columns a, as tall as the
  // factored panel. With the panel's square top L₁ and rest L₂, and a split alike: laswp, then
  // a₁ = L₁⁻¹ a₁, then a₂ -= L₂ a₁. The rest may have no rows.
  Variant lu_update;
  // sign(x; scale): x(i, j) = scale where it is not negative, -scale where it is.
  Variant sign;
  // argmax(x, index): the i32 row, from 0, of the column x's first largest magnitude. Always a row
  // of x, whatever x holds.
  Variant argmax;
  // alternate(x; scale): x[i] = (-1)ⁱ (1 + i / max(n - 1, 1)) scale, for a column of n.
  Variant alternate;
};

// On the CPU back end, over its BLAS.
const Variants& CpuVariants();
// On any device that loads portable programs. They use the back end's BLAS where it has one.
const Variants& PortableVariants();

// The failure for column `col` of `a`, counted from 0, whose pivot is zero or not finite.
absl::Status BadPivot(const scheduler::PlacedTile& a, int64_t col, bool is_zero);
// The failure for an entry of a pivot vector that names a row outside the matrix.
absl::Status BadPivotIndex();

}  // namespace hetd::dense
