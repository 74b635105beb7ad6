// Dense linear algebra in f32, f64, cf32 and cf64. Any tile may be of either layout, or
// Transposed(), and one that is only read may be Conjugated().
//
// hetd/operations/dense.h has a function for each operation, such as Gemm, TiledLu and BatchQr.
// This header adds the common special cases. docs/dense.md has the BLAS and LAPACK names.
#pragma once

#include <cstdint>

#include "hetd/operations/dense.h"  // IWYU pragma: export
#include "hetd/task.h"
#include "hetd/tile.h"

namespace hetd {

// b = L⁻¹ b, for a tile that Getrf factored and one to its right.
inline Task SolveLower(const Tile& lu, const Tile& b) {
  return Trsm(Triangle::kLower, Diagonal::kUnit, lu, b);
}

// b = b U⁻¹, for a tile that Getrf factored and one below it.
inline Task SolveUpper(const Tile& lu, const Tile& b) {
  return Trsm(Triangle::kLower, Diagonal::kStored, lu.Transposed(), b.Transposed());
}

// y = alpha a x + beta y
inline Task TiledGemv(const Scalar& alpha, const Tile& a, const Tile& x, const Scalar& beta,
                      const Tile& y) {
  return TiledGemm(alpha, a, x, beta, y);
}

// c = alpha a aᵀ + beta c, in one triangle of c.
inline Task TiledSyrk(Triangle triangle, const Scalar& alpha, const Tile& a, const Scalar& beta,
                      const Tile& c, int64_t tile = 0) {
  return TiledGemmt(alpha, a, a.Transposed(), beta, c, triangle, /*hermitian=*/false, tile);
}

// c = alpha a aᴴ + beta c, likewise, for a real alpha and beta. The diagonal becomes real.
inline Task TiledHerk(Triangle triangle, const Scalar& alpha, const Tile& a, const Scalar& beta,
                      const Tile& c, int64_t tile = 0) {
  return TiledGemmt(alpha, a, a.Adjoint(), beta, c, triangle, /*hermitian=*/true, tile);
}

// b = a⁻ᵀ b, or a⁻ᴴ b if lu is Conjugated().
inline Task TiledLuTransposedSolve(const Tile& lu, const Tile& pivots, const Tile& b,
                                   int64_t tile = 0) {
  return TiledLuSolve(lu, pivots, b, tile, /*transposed=*/true);
}

// b = Q b, or Qᴴ b.
inline Task TiledQrApply(const Tile& qr, const Tile& tau, bool adjoint, const Tile& b,
                         int64_t tile = 0) {
  return TiledQrApply(qr, tau, b, tile, adjoint);
}

// For an a with at least as many rows as columns: the x that makes ‖a x - b‖₂ least, in b's first
// rows.
inline Task TiledLeastSquares(const Tile& qr, const Tile& tau, const Tile& b, int64_t tile = 0) {
  return TiledQrSolve(qr, tau, b, tile);
}

// From the same factors: the shortest x with aᴴ x = b's first rows, in all of b. For aᵀ, pass qr
// and tau Conjugated().
inline Task TiledLeastNorm(const Tile& qr, const Tile& tau, const Tile& b, int64_t tile = 0) {
  return TiledQrSolve(qr, tau, b, tile, /*adjoint=*/true);
}

// TiledLeastSquares, for `count` problems side by side.
inline Task BatchLeastSquares(int64_t count, const Tile& qr, const Tile& tau, const Tile& b) {
  return BatchQrSolve(count, qr, tau, b);
}

}  // namespace hetd
