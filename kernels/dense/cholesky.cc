// Cholesky factorisation and its solves: the algorithms, and the tile kernels that they emit.
#include "kernels/dense/cholesky.h"

#include <memory>

#include "kernels/dense/blas.h"
#include "kernels/dense/rcond.h"
#include "kernels/dense/recursion.h"
#include "kernels/dense/sweep.h"
#include "kernels/dense/tiling.h"

namespace hetd::dense {
namespace {

using scheduler::Group;

class CholeskySteps final : public Steps {
 public:
  CholeskySteps(const Tile& a, int64_t edge, OnBadPivot on_bad_pivot = OnBadPivot::kFail,
                Attempt attempt = {})
      : Steps(a, edge, Form::kTriangle, attempt), on_bad_pivot_(on_bad_pivot) {}

  // A(k:, k) = L(k:, k) L(k, k)ᴴ
  Call Panel(int64_t k) const override { return Potrf(PanelOf(k), on_bad_pivot_); }
  // A(j:, j) -= L(j:, k) L(j, k)ᴴ
  Call Update(int64_t k, int64_t j, int64_t width) const override {
    return UpdateFromDiagonal(k, j, Columns(j, j, width));
  }
  TaskStream UpdateInBlocks(BlockUpdate u) const override {
    const Tile diagonal = u.Block(0, Columns(0, u.j, u.width));
    co_yield WithPacked(u.packed, UpdateFromDiagonal(u.k, u.j, diagonal));
    // A(i, j) -= L(i, k) L(j, k)ᴴ
    const Tile right = Columns(u.j, u.k, 1).Rows(0, diagonal.cols()).Adjoint();
    for (int64_t i = 1; i < u.blocks(); ++i) co_yield Subtract(u, i, right);
  }

 private:
  // `target` begins at A(j, j).
  Call UpdateFromDiagonal(int64_t k, int64_t j, const Tile& target) const {
    const Tile l = Columns(j, k, 1).Rows(0, target.rows());
    return Gemmt(-1, l, l.Rows(0, target.cols()).Adjoint(), 1, target, Triangle::kLower,
                 /*hermitian=*/true, Start(j) - Start(k + 1), rounding_code());
  }

  OnBadPivot on_bad_pivot_;
};

}  // namespace

TaskStream Cholesky(Tile a, OnBadPivot on_bad_pivot, int64_t edge, Machine machine,
                    Attempt attempt) {
  const CholeskySteps steps(a, edge, on_bad_pivot, attempt);
  co_yield Group(Sweep(&steps, machine));
}

scheduler::Plan PlanCholesky(const Tile& a, int64_t edge, const scheduler::Machine& machine) {
  return PlanSweep("Cholesky", a, edge, machine, [](const Tile& rest, int64_t tile) {
    return std::make_unique<CholeskySteps>(rest, tile);
  });
}

TaskStream CholeskySolve(Tile l, Tile b, int64_t edge) {
  co_yield Group(TiledTrsm(Triangle::kLower, Diagonal::kStored, l, b, edge));
  co_yield Group(TiledTrsm(Triangle::kUpper, Diagonal::kStored, l.Adjoint(), b, edge));
}

TaskStream Expand(TiledCholeskyArgs args, Machine machine) {
  const scheduler::Plan plan = PlanCholesky(args.a, args.tile, machine);
  return Follow(plan, machine,
                Cholesky(args.a, args.on_bad_pivot, plan.tile, machine.With(plan.devices)));
}

TaskStream Expand(TiledCholeskySolveArgs args, Machine machine) {
  return CholeskySolve(args.l, args.b, EdgeLike(PlanCholesky, args.l, args.tile, machine));
}

TaskStream Expand(TiledCholeskyRcondArgs args, Machine machine) {
  const int64_t edge = EdgeLike(PlanCholesky, args.l, args.tile, machine);
  const auto inverse = [l = args.l, edge](const Tile& x, bool) {
    return CholeskySolve(l, x, edge);
  };
  return EstimateRcond(inverse, args.l, args.norm, args.rcond);
}

// The tile kernels.

void Run(const PotrfArgs& args, Primitives& on) {
  FactorCholesky(on, args.a);
  if (args.on_bad_pivot == OnBadPivot::kFail) CheckPivots(on, args.a, kPositive);
}

void Run(const BatchCholeskyArgs& args, Primitives& on) {
  FactorCholesky(on, args.a);
  on.FindBadPivot(args.a.Diagonal(), kPositive, args.info);
}

void Run(const BatchCholeskySolveArgs& args, Primitives& on) {
  Apply(on, {.t = args.l, .inverse = true}, args.b);
  Apply(on, {.t = args.l.Adjoint(), .upper = true, .inverse = true}, args.b);
}

}  // namespace hetd::dense
