// Dense linear algebra in f32, f64, cf32 and cf64. Any tile may be of either layout, or
// Transposed(), and one that is only read may be Conjugated(). docs/dense.md has the BLAS and
// LAPACK names.
#pragma once

#include <cstdint>

#include "hetd/task.h"
#include "hetd/tile.h"

namespace hetd {

// Tile kernels: each is one task, on one core or accelerator.

// x = value
inline Task Fill(const Tile& x, const Scalar& value) { return {"fill", {Out(x)}, {value}}; }

// y = x, in either precision.
inline Task Copy(const Tile& x, const Tile& y) { return {"copy", {In(x), Out(y)}, {}}; }

// y += alpha x
inline Task Axpy(const Scalar& alpha, const Tile& x, const Tile& y) {
  return {"axpy", {In(x), InOut(y)}, {alpha}};
}

// result = Σ x(i, j) y(i, j)
inline Task Dot(const Tile& x, const Tile& y, const Tile& result) {
  return {"dot", {In(x), In(y), Out(result)}, {}};
}

// c = alpha a b + beta c. With beta = 0, c is only written.
inline Task Gemm(const Scalar& alpha, const Tile& a, const Tile& b, const Scalar& beta,
                 const Tile& c) {
  return {"gemm", {In(a), In(b), {c}}, {alpha, beta}};
}

enum class Triangle : uint8_t { kLower, kUpper };
enum class Diagonal : uint8_t { kStored, kUnit };

// b = t⁻¹ b, for one triangle of t.
inline Task Trsm(Triangle triangle, Diagonal diagonal, const Tile& t, const Tile& b) {
  return {"trsm", {In(t), InOut(b)}, {triangle == Triangle::kUpper, diagonal == Diagonal::kUnit}};
}

// a = L U, without pivoting. Fails at a zero pivot, naming its column.
inline Task Getrf(const Tile& a) { return {"getrf", {InOut(a)}, {}}; }

// b = L⁻¹ b, for a tile that Getrf factored and one to its right.
inline Task SolveLower(const Tile& lu, const Tile& b) {
  return Trsm(Triangle::kLower, Diagonal::kUnit, lu, b);
}

// b = b U⁻¹, for a tile that Getrf factored and one below it.
inline Task SolveUpper(const Tile& lu, const Tile& b) {
  return Trsm(Triangle::kLower, Diagonal::kStored, lu.Transposed(), b.Transposed());
}

// Algorithms: each is one small request, which the executor expands into tasks for all the devices.
// `tile` is an edge length, and 0 leaves the choice to the executor.

inline Task TiledFill(const Tile& x, const Scalar& value) {
  return {"tiled_fill", {Out(x)}, {value}};
}

inline Task TiledCopy(const Tile& x, const Tile& y) { return {"tiled_copy", {In(x), Out(y)}, {}}; }

// x = alpha x
inline Task TiledScale(const Scalar& alpha, const Tile& x) {
  return {"tiled_scale", {InOut(x)}, {alpha}};
}

inline Task TiledSwap(const Tile& x, const Tile& y) {
  return {"tiled_swap", {InOut(x), InOut(y)}, {}};
}

// (x, y) = (c x + s y, c y - conj(s) x)
inline Task TiledRotate(const Tile& x, const Tile& y, const Scalar& c, const Scalar& s) {
  return {"tiled_rotate", {InOut(x), InOut(y)}, {c, s}};
}

inline Task TiledAxpy(const Scalar& alpha, const Tile& x, const Tile& y) {
  return {"tiled_axpy", {In(x), InOut(y)}, {alpha}};
}

// The order of the sum depends on shape and layout, and not on the number of cores.
inline Task TiledDot(const Tile& x, const Tile& y, const Tile& result) {
  return {"tiled_dot", {In(x), In(y), Out(result)}, {}};
}

// size = √(Σ |x|²), which is real, with no needless overflow or underflow.
inline Task TiledNorm2(const Tile& x, const Tile& size) {
  return {"tiled_norm2", {In(x), Out(size)}, {}};
}

// size = Σ |Re x| + |Im x|
inline Task TiledAsum(const Tile& x, const Tile& size) {
  return {"tiled_asum", {In(x), Out(size)}, {}};
}

// The i32 index = the first row, from 0, where the column x has its largest |Re x| + |Im x|.
inline Task TiledArgmax(const Tile& x, const Tile& index) {
  return {"tiled_argmax", {In(x), Out(index)}, {}};
}

inline Task TiledGemm(const Scalar& alpha, const Tile& a, const Tile& b, const Scalar& beta,
                      const Tile& c, int64_t tile = 0) {
  return {"tiled_gemm", {In(a), In(b), {c}}, {alpha, beta, tile}};
}

// y = alpha a x + beta y
inline Task TiledGemv(const Scalar& alpha, const Tile& a, const Tile& x, const Scalar& beta,
                      const Tile& y) {
  return TiledGemm(alpha, a, x, beta, y);
}

// c = alpha a aᵀ + beta c, in one triangle of c.
inline Task TiledSyrk(Triangle triangle, const Scalar& alpha, const Tile& a, const Scalar& beta,
                      const Tile& c, int64_t tile = 0) {
  return {"tiled_gemmt",
          {In(a), In(a.Transposed()), InOut(c)},
          {alpha, beta, triangle == Triangle::kUpper, false, tile}};
}

// c = alpha a aᴴ + beta c, likewise, for a real alpha and beta. The diagonal becomes real.
inline Task TiledHerk(Triangle triangle, const Scalar& alpha, const Tile& a, const Scalar& beta,
                      const Tile& c, int64_t tile = 0) {
  return {"tiled_gemmt",
          {In(a), In(a.Adjoint()), InOut(c)},
          {alpha, beta, triangle == Triangle::kUpper, true, tile}};
}

// result = ‖a‖₁, which is real.
inline Task TiledNorm1(const Tile& a, const Tile& result, int64_t tile = 0) {
  return {"tiled_norm1", {In(a), Out(result)}, {tile}};
}

// P a = L U in place, with partial pivoting. The factors and the i32 `pivots`, of which there are
// min(rows, cols), are LAPACK's. Fails at a zero pivot, naming its column.
inline Task TiledLu(const Tile& a, const Tile& pivots, int64_t tile = 0) {
  return {"tiled_lu", {InOut(a), Out(pivots)}, {tile}};
}

// a = L U in place, on square tiles. Sound only for matrices such as diagonally dominant ones.
inline Task TiledLuNoPivot(const Tile& a, int64_t tile = 0) {
  return {"tiled_lu_nopivot", {InOut(a)}, {tile}};
}

// b = t⁻¹ b, for one triangle of t. For b t⁻¹, pass both Transposed(), and the other triangle.
inline Task TiledTrsm(Triangle triangle, Diagonal diagonal, const Tile& t, const Tile& b,
                      int64_t tile = 0) {
  return {"tiled_trsm",
          {In(t), InOut(b)},
          {triangle == Triangle::kUpper, diagonal == Diagonal::kUnit, tile}};
}

// b = t b, likewise.
inline Task TiledTrmm(Triangle triangle, Diagonal diagonal, const Tile& t, const Tile& b,
                      int64_t tile = 0) {
  return {"tiled_trmm",
          {In(t), InOut(b)},
          {triangle == Triangle::kUpper, diagonal == Diagonal::kUnit, tile}};
}

// rcond ≈ 1 / (‖t‖₁ ‖t⁻¹‖₁), for one triangle of t.
inline Task TiledTriangleRcond(Triangle triangle, Diagonal diagonal, const Tile& t,
                               const Tile& rcond, int64_t tile = 0) {
  return {"tiled_triangle_rcond",
          {In(t), Out(rcond)},
          {triangle == Triangle::kUpper, diagonal == Diagonal::kUnit, tile}};
}

// b = a⁻¹ b, from TiledLu's factors. Each column of b is a right-hand side.
inline Task TiledLuSolve(const Tile& lu, const Tile& pivots, const Tile& b, int64_t tile = 0) {
  return {"tiled_lu_solve", {In(lu), In(pivots), InOut(b)}, {tile}};
}

// b = a⁻ᵀ b, or a⁻ᴴ b if lu is Conjugated().
inline Task TiledLuTransposedSolve(const Tile& lu, const Tile& pivots, const Tile& b,
                                   int64_t tile = 0) {
  return {"tiled_lu_solve", {In(lu), In(pivots), InOut(b)}, {tile, true}};
}

// b = a⁻¹ b, from TiledLuNoPivot's factors.
inline Task TiledLuNoPivotSolve(const Tile& lu, const Tile& b, int64_t tile = 0) {
  return {"tiled_lu_nopivot_solve", {In(lu), InOut(b)}, {tile}};
}

// rcond ≈ 1 / (‖a‖₁ ‖a⁻¹‖₁), from either kind of factors and the ‖a‖₁ taken before factoring.
inline Task TiledLuRcond(const Tile& lu, const Tile& norm, const Tile& rcond, int64_t tile = 0) {
  return {"tiled_lu_rcond", {In(lu), In(norm), Out(rcond)}, {tile}};
}

// b = a⁻¹ b in f64 or cf64, by an LU in `low`, which has a's shape and half its precision, and
// refinement. Where that does not converge, a is overwritten by its own LU. The run's integer
// results "solver.refinements" and "solver.fell_back" tell which.
inline Task TiledMixedSolve(const Tile& a, const Tile& low, const Tile& pivots, const Tile& b,
                            int64_t tile = 0) {
  return {"tiled_mixed_solve", {InOut(a), Out(low), Out(pivots), InOut(b)}, {tile}};
}

// a = L Lᴴ, in the lower triangle alone. For the upper one, pass a.Transposed(). Fails at a pivot
// that is not positive, naming its column.
inline Task TiledCholesky(const Tile& a, int64_t tile = 0) {
  return {"tiled_cholesky", {InOut(a)}, {tile}};
}

// b = (L Lᴴ)⁻¹ b. For a factor U in the upper triangle, L is its Adjoint().
inline Task TiledCholeskySolve(const Tile& l, const Tile& b, int64_t tile = 0) {
  return {"tiled_cholesky_solve", {In(l), InOut(b)}, {tile}};
}

inline Task TiledCholeskyRcond(const Tile& l, const Tile& norm, const Tile& rcond,
                               int64_t tile = 0) {
  return {"tiled_cholesky_rcond", {In(l), In(norm), Out(rcond)}, {tile}};
}

// a = Q R in place. The reflectors and `tau`, of which there are min(rows, cols), are LAPACK's.
inline Task TiledQr(const Tile& a, const Tile& tau, int64_t tile = 0) {
  return {"tiled_qr", {InOut(a), Out(tau)}, {tile}};
}

// b = Q b, or Qᴴ b.
inline Task TiledQrApply(const Tile& qr, const Tile& tau, bool adjoint, const Tile& b,
                         int64_t tile = 0) {
  return {"tiled_qr_apply", {In(qr), In(tau), InOut(b)}, {tile, adjoint}};
}

// For an a with at least as many rows as columns: the x that makes ‖a x - b‖₂ least, in b's first
// rows.
inline Task TiledLeastSquares(const Tile& qr, const Tile& tau, const Tile& b, int64_t tile = 0) {
  return {"tiled_qr_solve", {In(qr), In(tau), InOut(b)}, {tile}};
}

// From the same factors: the shortest x with aᴴ x = b's first rows, in all of b. For aᵀ, pass qr
// and tau Conjugated().
inline Task TiledLeastNorm(const Tile& qr, const Tile& tau, const Tile& b, int64_t tile = 0) {
  return {"tiled_qr_solve", {In(qr), In(tau), InOut(b)}, {tile, true}};
}

// Batches of small problems. Each tile is `count` operands side by side. One problem's bad pivot
// fails nothing: its element of the i32 row `info` is the pivot's column from 1, negated if the
// pivot is not finite, and otherwise 0.

inline Task BatchGemm(int64_t count, const Scalar& alpha, const Tile& a, const Tile& b,
                      const Scalar& beta, const Tile& c) {
  return {"batch_gemm", {In(a), In(b), {c}}, {count, alpha, beta}};
}

inline Task BatchLu(int64_t count, const Tile& a, const Tile& pivots, const Tile& info) {
  return {"batch_lu", {InOut(a), Out(pivots), Out(info)}, {count}};
}

inline Task BatchLuSolve(int64_t count, const Tile& lu, const Tile& pivots, const Tile& b) {
  return {"batch_lu_solve", {In(lu), In(pivots), InOut(b)}, {count}};
}

inline Task BatchCholesky(int64_t count, const Tile& a, const Tile& info) {
  return {"batch_cholesky", {InOut(a), Out(info)}, {count}};
}

inline Task BatchCholeskySolve(int64_t count, const Tile& l, const Tile& b) {
  return {"batch_cholesky_solve", {In(l), InOut(b)}, {count}};
}

inline Task BatchQr(int64_t count, const Tile& a, const Tile& tau) {
  return {"batch_qr", {InOut(a), Out(tau)}, {count}};
}

inline Task BatchLeastSquares(int64_t count, const Tile& qr, const Tile& tau, const Tile& b) {
  return {"batch_qr_solve", {In(qr), In(tau), InOut(b)}, {count}};
}

}  // namespace hetd
