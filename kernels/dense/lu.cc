#include "kernels/dense/lu.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/dense/blas.h"
#include "kernels/dense/rcond.h"
#include "kernels/dense/recursion.h"
#include "kernels/dense/sweep.h"
#include "kernels/dense/tiling.h"
#include "scheduler/placement/layout.h"

namespace hetd::dense {
namespace {

using scheduler::Group;
using scheduler::Layout;
using scheduler::Outline;

class LuSteps final : public Steps {
 public:
  LuSteps(const Tile& a, const Tile& pivots, int64_t edge,
          OnBadPivot on_bad_pivot = OnBadPivot::kFail, Attempt attempt = {})
      : Steps(a, edge, Form::kGeneral, attempt), pivots_(pivots), on_bad_pivot_(on_bad_pivot) {}

  // P(k) A(k:, k) = L(k:, k) U(k, k)
  Call Panel(int64_t k) const override {
    return GetrfPanel(PanelOf(k), Along(k, pivots_), Start(k), on_bad_pivot_);
  }
  // A(k:, j) = P(k) A(k:, j);  U(k, j) = L(k, k)⁻¹ A(k, j);  A(k+1:, j) -= L(k+1:, k) U(k, j)
  Call Update(int64_t k, int64_t j, int64_t width) const override {
    return LuUpdate(PanelOf(k), Along(k, pivots_), Columns(k, j, width), Start(k), rounding_code());
  }
  TaskStream UpdateInBlocks(BlockUpdate u) const override {
    // A(k:, j) = P(k) A(k:, j);  U(k, j) = L(k, k)⁻¹ A(k, j)
    for (int64_t j = u.j; j < std::min(u.j + u.width, count()); ++j) {
      co_yield LuUpdate(Top(u.k, u.k, 1), Along(u.k, pivots_), Columns(u.k, j, 1), Start(u.k));
    }
    // A(i, j) -= L(i, k) U(k, j)
    for (int64_t i = 0; i < u.blocks(); ++i) co_yield Subtract(u, i, Top(u.k, u.j, u.width));
  }

 private:
  Tile pivots_;
  OnBadPivot on_bad_pivot_;
};

Outline OutlineLuNoPivot(const Tile& a, int64_t edge) {
  return OutlineOfSteps(a, edge, [&](const Tile& rest) {
    const Grid tile(rest, edge);
    Outline::Stage stage{.batches = {{Getrf(tile(0, 0)), 1, 1}}};
    if (tile.rows() == 1) return stage;
    const double left = static_cast<double>(rest.cols() - edge) / tile(1, 1).cols();
    stage.shared_bytes = 2.0 * static_cast<double>(tile(0, 0).bytes());
    stage.batches.emplace_back(Trsm(Triangle::kLower, Diagonal::kUnit, tile(0, 0), tile(0, 1)),
                               2 * left, 1);
    stage.batches.emplace_back(Gemm(-1, tile(1, 0), tile(0, 1), 1, tile(1, 1)), left * left, 1);
    return stage;
  });
}

scheduler::Plan PlanLuNoPivot(const Tile& a, int64_t edge, const Machine& machine) {
  return ChoosePlan(machine, absl::StrCat("LU of order ", a.cols(), " without pivoting"),
                    EdgesFor(a.cols(), edge),
                    [&](int64_t tile, const Machine&) { return OutlineLuNoPivot(a, tile); });
}

// a = L U in place, on square tiles.
TaskStream LuNoPivot(Tile a, int64_t edge, scheduler::Machine machine) {
  const Grid tile(a, edge);
  const int64_t count = tile.rows();
  const Layout layout(machine, a.type(), count, count);
  const auto at = [&](int64_t i, int64_t j, int64_t priority, Call call) {
    return layout.At(i, j, WithPriority(priority, std::move(call)));
  };
  for (int64_t k = 0; k < count; ++k) {
    // A(k, k) = L(k, k) U(k, k)
    co_yield at(k, k, kPanel, Getrf(tile(k, k)));
    for (int64_t i = k + 1; i < count; ++i) {
      // U(k, i) = L(k, k)⁻¹ A(k, i)
      co_yield at(k, i, kPanel, Trsm(Triangle::kLower, Diagonal::kUnit, tile(k, k), tile(k, i)));
      // L(i, k) = A(i, k) U(k, k)⁻¹
      co_yield at(i, k, kPanel,
                  Trsm(Triangle::kLower, Diagonal::kStored, tile(k, k).Transposed(),
                       tile(i, k).Transposed()));
    }
    // A(i, j) -= L(i, k) U(k, j)
    for (int64_t j = k + 1; j < count; ++j) {
      for (int64_t i = k + 1; i < count; ++i) {
        const int64_t priority = std::min(i, j) == k + 1 ? kFeedsPanel : 0;
        co_yield at(i, j, priority, Gemm(-1, tile(i, k), tile(k, j), 1, tile(i, j)));
      }
    }
  }
}

}  // namespace

TaskStream Lu(Tile a, Tile pivots, OnBadPivot on_bad_pivot, int64_t edge, Machine machine,
              Attempt attempt) {
  const LuSteps steps(a, pivots, edge, on_bad_pivot, attempt);
  co_yield Group(Sweep(&steps, machine));
  if (steps.has_failed()) co_return;
  // Nothing reads L again, so each block column takes the later exchanges together. On many cores
  // the last steps leave some idle, and those can make the earlier exchanges meanwhile.
  const int64_t panels = steps.panels();
  const int64_t early = IsOnCores(machine) && machine.cores >= 8 ? panels * 3 / 4 : 0;
  for (const auto& [from, to] : {std::pair<int64_t, int64_t>(0, early), {early, panels}}) {
    for (int64_t j = 0; j + 1 < to; ++j) {
      const int64_t k = std::max(from, j + 1), row = steps.Start(k);
      co_yield WithPriority(
          kTidying, Laswp(pivots.Rows(row, steps.Start(to) - row), steps.Columns(k, j, 1), row));
    }
  }
}

scheduler::Plan PlanLu(const Tile& a, int64_t edge, const Machine& machine) {
  return PlanSweep("LU", a, edge, machine, [](const Tile& rest, int64_t tile) {
    return std::make_unique<LuSteps>(rest, rest.Cols(0, 1), tile);
  });
}

TaskStream LuSolve(Tile lu, std::optional<Tile> pivots, bool transposed, Tile b, int64_t edge) {
  const Grid columns(b, b.rows(), edge);
  const int64_t exchanged = pivots ? columns.cols() : 0;
  if (transposed) {
    // x = Pᵀ L⁻ᵀ U⁻ᵀ b
    co_yield Group(TiledTrsm(Triangle::kLower, Diagonal::kStored, lu.Transposed(), b, edge));
    co_yield Group(TiledTrsm(Triangle::kUpper, Diagonal::kUnit, lu.Transposed(), b, edge));
    for (int64_t j = 0; j < exchanged; ++j)
      co_yield Laswp(*pivots, columns(0, j), 0, /*reverse=*/true);
  } else {
    // x = U⁻¹ L⁻¹ P b
    for (int64_t j = 0; j < exchanged; ++j) co_yield Laswp(*pivots, columns(0, j), 0);
    co_yield Group(TiledTrsm(Triangle::kLower, Diagonal::kUnit, lu, b, edge));
    co_yield Group(TiledTrsm(Triangle::kUpper, Diagonal::kStored, lu, b, edge));
  }
}

TaskStream Expand(TiledLuArgs args, Machine machine) {
  const scheduler::Plan plan = PlanLu(args.a, args.tile, machine);
  return Follow(plan, machine,
                Lu(args.a, args.pivots, args.on_bad_pivot, plan.tile, machine.With(plan.devices)));
}

TaskStream Expand(TiledLuNopivotArgs args, Machine machine) {
  const scheduler::Plan plan = PlanLuNoPivot(args.a, args.tile, machine);
  return Follow(plan, machine, LuNoPivot(args.a, plan.tile, machine.With(plan.devices)));
}

TaskStream Expand(TiledLuSolveArgs args, Machine machine) {
  const int64_t edge = EdgeLike(PlanLu, args.lu, args.tile, machine);
  return LuSolve(args.lu, args.pivots, args.transposed, args.b, edge);
}

TaskStream Expand(TiledLuNopivotSolveArgs args, Machine machine) {
  const int64_t edge = EdgeLike(PlanLuNoPivot, args.lu, args.tile, machine);
  return LuSolve(args.lu, std::nullopt, args.transposed, args.b, edge);
}

// It needs no pivots: they only reorder the columns of a⁻¹.
TaskStream Expand(TiledLuRcondArgs args, Machine machine) {
  const int64_t edge = EdgeLike(PlanLu, args.lu, args.tile, machine);
  const auto inverse = [lu = args.lu, edge](const Tile& x, bool adjoint) {
    return LuSolve(adjoint ? lu.Conjugated() : lu, std::nullopt, adjoint, x, edge);
  };
  return EstimateRcond(inverse, args.lu, args.norm, args.rcond);
}

// The tile kernels.

void Run(const GetrfArgs& args, Primitives& on) {
  FactorLu(on, args.a, std::nullopt);
  CheckPivots(on, args.a, kNonzero);
}

void Run(const GetrfPanelArgs& args, Primitives& on) {
  FactorLu(on, args.a, Pivots{args.pivots, args.first_row});
  if (args.on_bad_pivot == OnBadPivot::kFail) CheckPivots(on, args.a, kNonzero);
}

void Run(const LaswpArgs& args, Primitives& on) {
  on.Exchange({args.pivots, args.first_row}, args.reverse, args.a);
}

void Run(const LuUpdateArgs& args, Primitives& on) {
  on.Exchange({args.pivots, args.first_row}, /*reverse=*/false, args.a);
  Eliminate(on, args.panel, args.a.Rows(0, args.panel.rows), PackedCopy(args.packed),
            static_cast<Rounding>(args.rounding));
}

void Run(const BatchLuArgs& args, Primitives& on) {
  FactorLu(on, args.a, Pivots{args.pivots});
  on.FindBadPivot(args.a.Diagonal(), kNonzero, args.info);
}

void Run(const BatchLuSolveArgs& args, Primitives& on) {
  on.Exchange({args.pivots}, /*reverse=*/false, args.b);
  Apply(on, {.t = args.lu, .unit = true, .inverse = true}, args.b);
  Apply(on, {.t = args.lu, .upper = true, .inverse = true}, args.b);
}

}  // namespace hetd::dense
