#include "kernels/dense/blas.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/lu.h"
#include "kernels/dense/recursion.h"
#include "kernels/dense/tiling.h"
#include "scheduler/placement/layout.h"

namespace hetd::dense {
namespace {

// How much of the inner dimension one task of a product takes.
constexpr int64_t kProductDepth = 4096;

// With alpha = 0, x is not read.
TaskStream ScaleBlocks(Complex alpha, Grid x) {
  for (int64_t j = 0; j < x.cols() && alpha != 1.0; ++j) {
    for (int64_t i = 0; i < x.rows(); ++i) {
      if (alpha == 0.0) {
        co_yield Fill(x(i, j), 0);
      } else {
        co_yield Scale(alpha, x(i, j));
      }
    }
  }
}

// The block row at so many steps from the triangle's point.
int64_t RowAt(Triangle triangle, int64_t step, int64_t count) {
  return triangle == Triangle::kLower ? step : count - 1 - step;
}

// The edge and the devices for a product. `edge` is 0 to leave it open.
scheduler::Plan PlanGemm(const TiledProduct& product, int64_t edge,
                         const scheduler::Machine& machine) {
  const Tile &a = product.a, &b = product.b, &c = product.c;
  const auto outline = [&](int64_t tile, const scheduler::Machine& narrowed) {
    const Tile left = Grid(a, tile, kProductDepth)(0, 0);
    const Tile right = Grid(b, kProductDepth, tile)(0, 0);
    const Tile block = Grid(c, tile)(0, 0);
    const double times = static_cast<double>(a.cols()) / static_cast<double>(left.cols());
    const double blocks = static_cast<double>(c.rect.size()) /
                          static_cast<double>(block.rect.size()) /
                          (product.shape == kWhole ? 1 : 2);
    scheduler::Outline::Stage stage{times};
    stage.batches.emplace_back(Gemm(1, left, right, 1, block), blocks, 1);
    // Idle cores join in a product, so only its packing is alone at the start.
    std::optional<scheduler::Outline::Batch> opening;
    if (narrowed.accelerators == 0) opening.emplace(Copy(right, right), 1, 1);
    return scheduler::Outline{.opening = opening,
                              .stages = {stage},
                              .bytes_in = static_cast<double>(a.bytes() + b.bytes() + c.bytes()),
                              .bytes_out = static_cast<double>(c.bytes())};
  };
  return ChoosePlan(machine, absl::StrCat("GEMM of ", c.rows(), " x ", c.cols(), " x ", a.cols()),
                    EdgesFor(std::max(c.rows(), c.cols()), edge), outline);
}

TaskStream PlannedGemm(const TiledProduct& product, int64_t edge, const Machine& machine) {
  const scheduler::Plan plan = PlanGemm(product, edge, machine);
  return Follow(plan, machine, TiledGemm(product, plan.tile, machine.With(plan.devices)));
}

Shape ShapeOf(Triangle triangle) { return triangle == Triangle::kUpper ? kUpperPart : kLowerPart; }

Triangular TriangleOf(const Block& t, Triangle triangle, Diagonal diagonal, bool inverse) {
  return {t, triangle == Triangle::kUpper, diagonal == Diagonal::kUnit, inverse};
}

}  // namespace

TaskStream TiledGemm(TiledProduct product, int64_t edge, scheduler::Machine machine) {
  const Grid left(product.a, edge, kProductDepth);
  const Grid right(product.b, kProductDepth, edge);
  const Grid c(product.c, edge);
  const Triangle triangle = product.shape == kUpperPart ? Triangle::kUpper : Triangle::kLower;
  const scheduler::Layout layout(machine, product.c.type(), c.rows(), c.cols());
  const auto block = [&](int64_t i, int64_t j, int64_t k) {
    const Complex beta = k == 0 ? product.beta : 1;
    if (i != j || product.shape == kWhole)
      return Gemm(product.alpha, left(i, k), right(k, j), beta, c(i, j));
    return Gemmt(product.alpha, left(i, k), right(k, j), beta, c(i, j), triangle,
                 product.hermitian);
  };
  for (int64_t k = 0; k < left.cols(); ++k) {
    for (int64_t j = 0; j < c.cols(); ++j) {
      const int64_t end = product.shape == kUpperPart ? j + 1 : c.rows();
      for (int64_t i = product.shape == kLowerPart ? j : 0; i < end; ++i)
        co_yield layout.At(i, j, block(i, j, k));
    }
  }
}

TaskStream TiledTrsm(Triangle triangle, Diagonal diagonal, Tile t, Tile b, int64_t edge,
                     Complex alpha) {
  const Grid factor(t, edge);
  const Grid x(b, edge);
  const int64_t count = factor.rows();
  if (alpha != 1.0) co_yield scheduler::Group(ScaleBlocks(alpha, x));
  for (int64_t step = 0; step < count && alpha != 0.0; ++step) {
    const int64_t k = RowAt(triangle, step, count);
    for (int64_t j = 0; j < x.cols(); ++j) {
      // X(k) = T(k, k)⁻¹ B(k)
      co_yield WithPriority(1, Trsm(triangle, diagonal, factor(k, k), x(k, j)));
      // B(i) -= T(i, k) X(k), and first for the row that is solved next.
      for (int64_t later = step + 1; later < count; ++later) {
        const int64_t i = RowAt(triangle, later, count);
        co_yield WithPriority(later == step + 1, Gemm(-1, factor(i, k), x(k, j), 1, x(i, j)));
      }
    }
  }
}

TaskStream TiledTrmm(Triangle triangle, Diagonal diagonal, Tile t, Tile b, int64_t edge,
                     Complex alpha) {
  const Grid factor(t, edge);
  const Grid x(b, edge);
  const int64_t count = factor.rows();
  if (alpha != 1.0) co_yield scheduler::Group(ScaleBlocks(alpha, x));
  for (int64_t step = count - 1; step >= 0 && alpha != 0.0; --step) {
    const int64_t k = RowAt(triangle, step, count);
    for (int64_t j = 0; j < x.cols(); ++j) {
      // X(i) += T(i, k) B(k), while B(k) is still as it was.
      for (int64_t later = step + 1; later < count; ++later) {
        const int64_t i = RowAt(triangle, later, count);
        co_yield Gemm(1, factor(i, k), x(k, j), 1, x(i, j));
      }
      // X(k) = T(k, k) B(k)
      co_yield WithPriority(1, Trmm(triangle, diagonal, factor(k, k), x(k, j)));
    }
  }
}

TaskStream Expand(TiledGemmArgs args, Machine machine) {
  return PlannedGemm({args.alpha, args.a, args.b, args.beta, args.c}, args.tile, machine);
}

TaskStream Expand(TiledGemmtArgs args, Machine machine) {
  return PlannedGemm(
      {args.alpha, args.a, args.b, args.beta, args.c, ShapeOf(args.triangle), args.hermitian},
      args.tile, machine);
}

TaskStream Expand(TiledTrsmArgs args, Machine machine) {
  const int64_t edge = EdgeLike(PlanLu, args.t, args.tile, machine);
  return TiledTrsm(args.triangle, args.diagonal, args.t, args.b, edge, args.alpha);
}

TaskStream Expand(TiledTrmmArgs args, Machine machine) {
  const int64_t edge = EdgeLike(PlanLu, args.t, args.tile, machine);
  return TiledTrmm(args.triangle, args.diagonal, args.t, args.b, edge, args.alpha);
}

// The tile kernels.

void Run(const GemmArgs& args, Primitives& on) {
  on.Multiply({args.alpha, args.a, args.b, args.beta, args.c, kWhole,
               PackedCopy(args.packed, args.first_packed_row),
               static_cast<Rounding>(args.rounding)});
}

void Run(const GemmtArgs& args, Primitives& on) {
  const bool is_hermitian = args.hermitian && IsComplex(args.c.type);
  // What the imaginary parts held must not reach the real ones, even as 0 x NaN.
  if (is_hermitian) on.Map(kRealPart, 0, args.c.Diagonal());
  on.Multiply({args.alpha, args.a, args.b, args.beta, args.c, ShapeOf(args.triangle),
               PackedCopy(args.packed, args.first_packed_row),
               static_cast<Rounding>(args.rounding)});
  if (is_hermitian) on.Map(kRealPart, 0, args.c.Diagonal());
}

void Run(const TrsmArgs& args, Primitives& on) {
  Apply(on, TriangleOf(args.t, args.triangle, args.diagonal, /*inverse=*/true), args.b);
}

void Run(const TrmmArgs& args, Primitives& on) {
  Apply(on, TriangleOf(args.t, args.triangle, args.diagonal, /*inverse=*/false), args.b);
}

absl::Status Run(const PackArgs& args, const scheduler::Launch& launch) {
  return cpu::PackLeft(Block::Of(args.a), args.packed.host, launch.team,
                       static_cast<Rounding>(args.rounding));
}

void Run(const BatchGemmArgs& args, Primitives& on) {
  on.Multiply({args.alpha, args.a, args.b, args.beta, args.c});
}

}  // namespace hetd::dense
