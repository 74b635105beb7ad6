#include "client/blas/graphs.h"

#include <algorithm>
#include <optional>

#include "hetd/dense.h"

namespace hetd::blas {
namespace {

using enum Routine;

Tile After(char trans, const Tile& a) {
  if (trans == 'N') return a;
  return trans == 'T' ? a.Transposed() : a.Adjoint();
}

Triangle TriangleOf(bool upper) { return upper ? Triangle::kUpper : Triangle::kLower; }

// b t = (tᵀ bᵀ)ᵀ
Task Triangular(const Operation& op, const Tile& a, const Tile& b) {
  const bool is_right = op.side == 'R';
  const Tile t = After(op.trans_a, a);
  const Triangle triangle = TriangleOf(((op.uplo == 'U') != (op.trans_a != 'N')) != is_right);
  const auto apply = op.routine == kTrsm ? TiledTrsm : TiledTrmm;
  return apply(triangle, op.diag == 'U' ? Diagonal::kUnit : Diagonal::kStored,
               is_right ? t.Transposed() : t, is_right ? b.Transposed() : b, 0, op.alpha);
}

// A wide a gets LAPACK's LQ, which is the conjugate of the QR of aᵀ.
void AddLeastSquares(const Operation& op, const Tile& a, const Tile& tau, const Tile& b,
                     Graph& graph) {
  const bool is_wide = a.rows() < a.cols();
  graph.Add(TiledQr(is_wide ? a.Transposed() : a, tau));
  const auto solve = is_wide == (op.trans_a == 'N') ? TiledLeastNorm : TiledLeastSquares;
  graph.Add(is_wide ? solve(a.Adjoint(), tau.Conjugated(), b, 0) : solve(a, tau, b, 0));
}

// L⁻¹ is lower triangular, so each block of its columns needs only the end of L. That saves a
// quarter of the arithmetic of solving for the identity.
void AddInverse(const Tile& lu, const Tile& identity, Graph& graph) {
  const int64_t n = lu.rows(), width = std::max<int64_t>(n / 8 / 96 * 96, 96);
  for (int64_t j = 0; j < n; j += width) {
    graph.Add(TiledTrsm(Triangle::kLower, Diagonal::kUnit, lu.Block(j, j, n - j, n - j),
                        identity.Block(j, j, n - j, std::min(width, n - j))));
  }
  graph.Add(TiledTrsm(Triangle::kUpper, Diagonal::kStored, lu, identity));
}

}  // namespace

Graph GraphOf(const Operation& operation, const std::array<Tile, kMaxOperands>& operands) {
  const auto& [a, second, third, fourth] = operands;
  const auto vectors = [&](const Tile& tile) {
    return operation.job == 'N' ? std::nullopt : std::optional(tile);
  };
  const Routine routine = operation.routine;
  const bool is_upper = operation.uplo == 'U';
  const Tile left = After(operation.trans_a, a);
  Graph graph;
  switch (routine) {
    case kGemm:
      graph.Add(TiledGemm(operation.alpha, left, After(operation.trans_b, second), operation.beta,
                          third));
      break;
    case kSyrk:
    case kHerk:
      graph.Add((routine == kSyrk ? TiledSyrk : TiledHerk)(TriangleOf(is_upper), operation.alpha,
                                                           left, operation.beta, second, 0));
      break;
    case kTrsm:
    case kTrmm:
      graph.Add(Triangular(operation, a, second));
      break;
    case kGetrf:
    case kGetrs:
    case kGesv:
      if (routine != kGetrs) graph.Add(TiledLu(a, second, 0, OnBadPivot::kIgnore));
      if (routine == kGetrf) break;
      graph.Add(operation.trans_a == 'N'
                    ? TiledLuSolve(a, second, third)
                    : TiledLuTransposedSolve(left.Transposed(), second, third));
      break;
    case kPotrf:
    case kPotrs:
    case kPosv:
      if (routine != kPotrs)
        graph.Add(TiledCholesky(is_upper ? a.Transposed() : a, 0, OnBadPivot::kIgnore));
      if (routine != kPotrf) graph.Add(TiledCholeskySolve(is_upper ? a.Adjoint() : a, second));
      break;
    case kGeqrf:
      graph.Add(TiledQr(a, second));
      break;
    case kGels:
      AddLeastSquares(operation, a, second, third, graph);
      break;
    case kHeevd:
      graph.Add(TiledEigh(a, second, vectors(third), TriangleOf(is_upper)));
      break;
    case kGesdd:
      graph.Add(TiledSvd(a, second, vectors(third), vectors(fourth)));
      break;
    case kSolve:
      graph.Add(TiledLu(a, second));
      graph.Add(TiledLuSolve(a, second, third));
      break;
    case kAutoSolve:
      graph.Add(TiledAutoSolve(a, second));
      break;
    case kInvert:
      graph.Add(TiledLu(a, second));
      AddInverse(a, third, graph);
      break;
  }
  return graph;
}

}  // namespace hetd::blas
