// Dense linear algebra in f32 and f64. Any tile may be of either layout, or Transposed().
#pragma once

#include <cstdint>

#include "hetd/task.h"
#include "hetd/tile.h"

namespace hetd {

// Tile kernels: each is one task, on one core or accelerator.

// x = value
inline Task Fill(const Tile& x, const Scalar& value) { return {"fill", {Out(x)}, {value}}; }

// y = x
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

inline Task TiledAxpy(const Scalar& alpha, const Tile& x, const Tile& y) {
  return {"tiled_axpy", {In(x), InOut(y)}, {alpha}};
}

// The order of the sum depends on shape and layout, and not on the number of cores.
inline Task TiledDot(const Tile& x, const Tile& y, const Tile& result) {
  return {"tiled_dot", {In(x), In(y), Out(result)}, {}};
}

inline Task TiledGemm(const Scalar& alpha, const Tile& a, const Tile& b, const Scalar& beta,
                      const Tile& c, int64_t tile = 0) {
  return {"tiled_gemm", {In(a), In(b), {c}}, {alpha, beta, tile}};
}

// result = ‖a‖₁
inline Task TiledNorm1(const Tile& a, const Tile& result, int64_t tile = 0) {
  return {"tiled_norm1", {In(a), Out(result)}, {tile}};
}

// P a = L U in place, with partial pivoting. The factors and the i32 `pivots` are LAPACK's.
inline Task TiledLu(const Tile& a, const Tile& pivots, int64_t tile = 0) {
  return {"tiled_lu", {InOut(a), Out(pivots)}, {tile}};
}

// a = L U in place, on square tiles. Sound only for matrices such as diagonally dominant ones.
inline Task TiledLuNoPivot(const Tile& a, int64_t tile = 0) {
  return {"tiled_lu_nopivot", {InOut(a)}, {tile}};
}

// b = t⁻¹ b, for one triangle of t.
inline Task TiledTrsm(Triangle triangle, Diagonal diagonal, const Tile& t, const Tile& b,
                      int64_t tile = 0) {
  return {"tiled_trsm",
          {In(t), InOut(b)},
          {triangle == Triangle::kUpper, diagonal == Diagonal::kUnit, tile}};
}

// b = a⁻¹ b, from TiledLu's factors. Each column of b is a right-hand side.
inline Task TiledLuSolve(const Tile& lu, const Tile& pivots, const Tile& b, int64_t tile = 0) {
  return {"tiled_lu_solve", {In(lu), In(pivots), InOut(b)}, {tile}};
}

// The same from TiledLuNoPivot's factors.
inline Task TiledLuNoPivotSolve(const Tile& lu, const Tile& b, int64_t tile = 0) {
  return {"tiled_lu_nopivot_solve", {In(lu), InOut(b)}, {tile}};
}

// rcond ≈ 1 / (‖a‖₁ ‖a⁻¹‖₁), from either kind of factors and the ‖a‖₁ taken before factoring.
inline Task TiledLuRcond(const Tile& lu, const Tile& norm, const Tile& rcond, int64_t tile = 0) {
  return {"tiled_lu_rcond", {In(lu), In(norm), Out(rcond)}, {tile}};
}

}  // namespace hetd
