// The implementations of the dense tile kernels, whose contracts are here. Every variant may rely
// on the shapes and types given, which tile_kernels.cc checks, but on nothing that tiles hold.
// Any tile may be transposed, and one that is only read may be conjugated.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "kernels/dense/primitives/operations.h"
#include "scheduler/operation/launch.h"

namespace hetd::dense {

using Variant = absl::Status (*)(const scheduler::Launch&);

// Written as kernel(tiles; scalars). Scalars that are left out are 0. On the host, a tile in
// brackets spares the kernel its own packing: see `pack`.
struct Variants {
  // fill(x; value): x = value.
  Variant fill;
  // copy(x, y): y = x, of one shape and either precision.
  Variant copy;
  // axpy(x, y; alpha): y += alpha x, of one shape.
  Variant axpy;
  // scale(x; alpha): x = alpha x.
  Variant scale;
  // swap(x, y)
  Variant swap;
  // rotate(x, y; c, s): (x, y) = (c x + s y, c y - conj(s) x).
  Variant rotate;
  // dot(x, y, result): the sum of x(i, j) y(i, j), in an order that shape and layout decide.
  Variant dot;
  // sum(x, result): the sum of x(i, j), likewise.
  Variant sum;
  // norm1(a, result): the largest column sum of |a(i, j)|, or NaN if a holds one. It is real.
  Variant norm1;
  // norm2, asum and amax(x, result): kLength, kSumOfParts and kLargest, of all x if the real result
  // is one element, and of each column if it is a row.
  Variant norm2;
  Variant asum;
  Variant amax;
  // argmax(x, index; first): first + the i32 row, from 0, where the column x is first at its amax.
  // Always a row of x, whatever x holds.
  Variant argmax;
  // sign(x; scale) and alternate(x; scale): kSign and kAlternate.
  Variant sign;
  Variant alternate;

  // gemm(a, b, c, [a]; alpha, beta, a's first row as packed): c = alpha a b + beta c. With beta =
  // 0, c is not read.
  Variant gemm;
  // gemmt(a, b, c, [a]; alpha, beta, upper, hermitian, a's first row as packed): the same for c's
  // upper or lower part, whose diagonal is made real if `hermitian`.
  Variant gemmt;
  // trsm(t, b; upper, unit): b = t⁻¹ b, for the upper or lower triangle of the square t, with ones
  // for its diagonal if `unit`.
  Variant trsm;
  // trmm(t, b; upper, unit): b = t b, likewise.
  Variant trmm;
  // pack(a, packed): a copy of a in the order in which the host's products read it.
  Variant pack;

  // getrf(a): the square a = L U without pivoting, L having a unit diagonal. Fails with BadPivot()
  // at the first pivot that is zero or not finite.
  Variant getrf;
  // getrf_panel(a, pivots; first_row, ignores_bad_pivots): P a = L U with partial pivoting, for a
  // with at least as many rows as columns. `pivots` is an i32 column with an entry per column of a:
  // row j was exchanged with row pivots[j] - 1 - first_row. Fails as getrf does, unless
  // `ignores_bad_pivots`.
  Variant getrf_panel;
  // laswp(pivots, a; first_row, reverse): makes those exchanges in a, last first if `reverse`.
  // Fails with BadPivotIndex() rather than touch a row outside a.
  Variant laswp;
  // lu_update(panel, pivots, a, [the panel below its square top]; first_row): laswp and Eliminate
  // on the columns a, which are at least as tall as `panel`. Given only the top of a factored
  // panel, it leaves the rows below that for gemm.
  Variant lu_update;
  // potrf(a; ignores_bad_pivots): FactorCholesky. Fails with BadPivot() at the first pivot that is
  // not positive and finite, unless `ignores_bad_pivots`.
  Variant potrf;
  // geqrf(a, tau, s): FactorQr.
  Variant geqrf;
  // larft(v, tau, s): Couple.
  Variant larft;
  // larfb(v, tau, s, a, [v below its square top]; adjoint): Reflect.
  Variant larfb;
  // larfb_top(v, tau, s, a, sums): ReflectTop, for square tops v and a. `sums` is a column of
  // blocks of a's shape that add up to its w, and the first of them becomes the new w.
  Variant larfb_top;

  // Each tile of these is `count` operands side by side. An element of `info` is set as by
  // Primitives::FindBadPivot.
  Variant batch_gemm;            // (a, b, c; count, alpha, beta)
  Variant batch_lu;              // (a, pivots, info; count)
  Variant batch_lu_solve;        // (lu, pivots, b; count)
  Variant batch_cholesky;        // (a, info; count)
  Variant batch_cholesky_solve;  // (l, b; count)
  Variant batch_qr;              // (a, tau; count)
  Variant batch_qr_solve;        // (qr, tau, b; count)
};

// For the host, and for any device that loads portable programs.
const Variants& TileVariants();

// The failure for column `col` of `a`, counted from 0.
absl::Status BadPivot(const scheduler::PlacedTile& a, int64_t col, PivotRule rule, bool is_finite);

}  // namespace hetd::dense
