// Householder QR and its solves: the algorithms, and the tile kernels that they emit.
#include "kernels/dense/qr.h"

#include <algorithm>
#include <memory>

#include "kernels/dense/blas.h"
#include "kernels/dense/recursion.h"
#include "kernels/dense/sweep.h"
#include "kernels/dense/tiling.h"

namespace hetd::dense {
namespace {

using scheduler::Buffer;
using scheduler::Group;

class QrSteps final : public Steps {
 public:
  // `couplings` has a column for each reflector, and a row for each of one panel's.
  QrSteps(const Tile& a, const Tile& tau, const Tile& couplings, int64_t edge)
      : Steps(a, edge, Form::kReflected), tau_(tau), couplings_(couplings) {}

  // A(k:, k) = Q(k) R(k, k)
  Call Panel(int64_t k) const override { return Geqrf(PanelOf(k), Along(k, tau_), Coupling(k)); }
  // A(k:, j) = Q(k)ᴴ A(k:, j)
  Call Update(int64_t k, int64_t j, int64_t width) const override {
    return Reflect(k, Columns(k, j, width), /*adjoint=*/true);
  }
  TaskStream UpdateInBlocks(BlockUpdate u) const override {
    const Tile top = Top(u.k, u.j, u.width), v = Columns(0, u.k, 1);
    const Grid w(u.sums, top.rows(), top.cols());
    // W(i) = V(i, k)ᴴ A(i, j)
    for (int64_t i = 0; i < u.blocks(); ++i) {
      co_yield Gemm(1, u.Block(i, v).Adjoint(), u.Block(i, Columns(0, u.j, u.width)), 0, w(i, 0));
    }
    // W(0) = T(k)ᴴ (V(k, k)ᴴ A(k, j) + Σ W(i));  A(k, j) -= V(k, k) W(0)
    co_yield LarfbTop(Top(u.k, u.k, 1), Along(u.k, tau_), Coupling(u.k), top, u.sums);
    // A(i, j) -= V(i, k) W(0)
    for (int64_t i = 0; i < u.blocks(); ++i) co_yield Subtract(u, i, w(0, 0));
  }

  Call Couple(int64_t k) const { return Larft(PanelOf(k), Along(k, tau_), Coupling(k)); }
  Call Reflect(int64_t k, const Tile& target, bool adjoint) const {
    return Larfb(PanelOf(k), Along(k, tau_), Coupling(k), target, adjoint);
  }

 private:
  Tile Coupling(int64_t k) const {
    const int64_t width = PanelOf(k).cols();
    return couplings_.Block(0, Start(k), width, width);
  }

  Tile tau_;
  Tile couplings_;
};

std::shared_ptr<Buffer> Couplings(const Tile& tau, int64_t edge) {
  return Buffer::Scratch("couplings", tau.type(), std::min(edge, tau.rows()), tau.rows());
}

TaskStream Qr(Tile a, Tile tau, int64_t edge, scheduler::Machine machine) {
  const auto couplings = Couplings(tau, edge);
  const QrSteps steps(a, tau, Tile::Of(*couplings), edge);
  co_yield Group(Sweep(&steps, machine));
}

scheduler::Plan PlanQr(const Tile& a, int64_t edge, const scheduler::Machine& machine) {
  return PlanSweep("QR", a, edge, machine, [](const Tile& rest, int64_t tile) {
    return std::make_unique<QrSteps>(rest, rest.Cols(0, 1), rest, tile);
  });
}

TaskStream QrApplyInTiles(const Tile& qr, const Tile& tau, bool adjoint, const Tile& b,
                          int64_t edge) {
  // Coupling a panel costs as much as applying it to a quarter of its width.
  constexpr int64_t kMinWidth = 32;
  return QrApply(qr, tau, adjoint, b, std::min(edge, std::max(b.cols(), kMinWidth)), edge);
}

Reflectors WithNewCoupling(Primitives& on, const Block& v, const Block& tau) {
  return {v, tau, on.NewBlock(v.type, v.cols, v.cols, v.count)};
}

}  // namespace

TaskStream QrApply(Tile qr, Tile tau, bool adjoint, Tile b, int64_t width, int64_t columns) {
  const auto couplings = Couplings(tau, width);
  const QrSteps steps(qr, tau, Tile::Of(*couplings), width);
  const Grid slabs(b, b.rows(), columns);
  for (int64_t step = 0; step < steps.panels(); ++step) {
    const int64_t k = adjoint ? step : steps.panels() - 1 - step;
    co_yield steps.Couple(k);
    for (int64_t j = 0; j < slabs.cols(); ++j) {
      co_yield WithPriority(
          1, steps.Reflect(k, slabs(0, j).Rows(k * width, b.rows() - k * width), adjoint));
    }
  }
}

TaskStream Expand(TiledQrArgs args, Machine machine) {
  const scheduler::Plan plan = PlanQr(args.a, args.tile, machine);
  return Follow(plan, machine, Qr(args.a, args.tau, plan.tile, machine.With(plan.devices)));
}

TaskStream Expand(TiledQrApplyArgs args, Machine machine) {
  const int64_t edge = EdgeLike(PlanQr, args.qr, args.tile, machine);
  return QrApplyInTiles(args.qr, args.tau, args.adjoint, args.b, edge);
}

TaskStream Expand(TiledQrSolveArgs args, Machine machine) {
  const Tile &qr = args.qr, &tau = args.tau, &b = args.b;
  const int64_t edge = EdgeLike(PlanQr, qr, args.tile, machine);
  const int64_t n = qr.cols();
  const Tile r = qr.Rows(0, n), top = b.Rows(0, n);
  if (args.adjoint) {
    // x = Q [R⁻ᴴ b; 0]
    co_yield Group(TiledTrsm(Triangle::kLower, Diagonal::kStored, r.Adjoint(), top, edge));
    if (b.rows() > n) co_yield Fill(b.Rows(n, b.rows() - n), 0);
    co_yield Group(QrApplyInTiles(qr, tau, /*adjoint=*/false, b, edge));
  } else {
    // x = R⁻¹ Qᴴ b
    co_yield Group(QrApplyInTiles(qr, tau, /*adjoint=*/true, b, edge));
    co_yield Group(TiledTrsm(Triangle::kUpper, Diagonal::kStored, r, top, edge));
  }
}

// The tile kernels.

void Run(const GeqrfArgs& args, Primitives& on) { FactorQr(on, {args.a, args.tau, args.s}); }

void Run(const LarftArgs& args, Primitives& on) { Couple(on, {args.v, args.tau, args.s}); }

void Run(const LarfbArgs& args, Primitives& on) {
  Reflect(on, {args.v, args.tau, args.s}, args.adjoint, args.a, PackedCopy(args.packed));
}

void Run(const LarfbTopArgs& args, Primitives& on) {
  const Block w = args.sums.Rows(0, args.a.rows);
  for (int64_t row = w.rows; row < args.sums.rows; row += w.rows) {
    on.Map(kAxpy, 1, 0, args.sums.Rows(row, w.rows), w);
  }
  ReflectTop(on, {args.v, args.tau, args.s}, args.a, w);
}

void Run(const UnfoldArgs& args, Primitives& on) {
  Unfold(on, {args.v, args.tau, args.s}, args.vh, args.uh);
}

void Run(const CopyUpperArgs& args, Primitives& on) {
  const auto [x_above, x] = args.x.SplitRows(args.x.rows - args.x.cols);
  const auto [y_above, y] = args.y.SplitRows(x_above.rows);
  if (!x_above.empty()) on.Copy(x_above, y_above);
  on.Map(kUnitLower, 0, 0, x.Transposed(), y.Transposed());
  on.Copy(x.Diagonal(), y.Diagonal());
}

void Run(const BatchQrArgs& args, Primitives& on) {
  if (!on.TryQr(args.a, args.tau)) FactorQr(on, WithNewCoupling(on, args.a, args.tau));
}

void Run(const BatchQrSolveArgs& args, Primitives& on) {
  if (!on.TryLibraryReflect(args.qr, args.tau, /*adjoint=*/true, args.b)) {
    const Reflectors q = WithNewCoupling(on, args.qr, args.tau);
    Couple(on, q);
    Reflect(on, q, /*adjoint=*/true, args.b);
  }
  const int64_t n = args.qr.cols;
  Apply(on, {.t = args.qr.Rows(0, n), .upper = true, .inverse = true}, args.b.Rows(0, n));
}

}  // namespace hetd::dense
