#include "kernels/dense/blas.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "kernels/dense/tiling.h"
#include "scheduler/layout.h"

namespace hetd::dense {
namespace {

using scheduler::Buffer;

// How much of the inner dimension one task of a product takes.
constexpr int64_t kProductDepth = 4096;

// Chunks are runs of whole columns where columns are short.
Grid Chunks(const Tile& x, const scheduler::Machine& machine) {
  const int64_t elements = ChunkElements(x.rect.size(), machine);
  const int64_t height = std::min(x.rows(), elements);
  return {x, height, elements / height};
}

}  // namespace

TaskStream TiledAxpy(double alpha, Tile x, Tile y, scheduler::Machine machine) {
  const Grid from = Chunks(y.transposed ? x.Transposed() : x, machine);
  const Grid to = Chunks(y.transposed ? y.Transposed() : y, machine);
  for (int64_t j = 0; j < to.cols(); ++j) {
    for (int64_t i = 0; i < to.rows(); ++i) co_yield Axpy(alpha, from(i, j), to(i, j));
  }
}

TaskStream TiledDot(Tile x, Tile y, Tile result, scheduler::Machine machine) {
  const Grid left = Chunks(y.transposed ? x.Transposed() : x, machine);
  const Grid right = Chunks(y.transposed ? y.Transposed() : y, machine);
  if (left.rows() * left.cols() == 1) {
    co_yield Dot(x, y, result);
    co_return;
  }
  const auto scratch = Buffer::Scratch("partial sums", x.type(), left.rows(), left.cols());
  const Tile partial = Tile::Of(*scratch);
  // This gives the sums one replica, where Sum would otherwise gather each by a copy of its own.
  if (machine.accelerators > 0) co_yield Fill(partial, 0);
  for (int64_t j = 0; j < left.cols(); ++j) {
    for (int64_t i = 0; i < left.rows(); ++i) {
      co_yield Dot(left(i, j), right(i, j), partial.Block(i, j, 1, 1));
    }
  }
  co_yield Sum(partial, result);
}

TaskStream TiledNorm1(Tile a, Tile result, int64_t edge) {
  const Grid columns(a, a.rows(), edge);
  if (columns.cols() == 1) {
    co_yield Norm1(a, result);
    co_return;
  }
  const auto scratch = Buffer::Scratch("partial norms", a.type(), 1, columns.cols());
  const Tile partial = Tile::Of(*scratch);
  for (int64_t j = 0; j < columns.cols(); ++j) co_yield Norm1(columns(0, j), partial.Cols(j, 1));
  co_yield Norm1(partial, result);  // The norm of a row is its largest magnitude.
}

TaskStream TiledGemm(double alpha, Tile a, Tile b, double beta, Tile c, int64_t edge,
                     scheduler::Machine machine) {
  const Grid left(a, edge, kProductDepth);
  const Grid right(b, kProductDepth, edge);
  const Grid product(c, edge);
  const scheduler::Layout layout(machine, c.type(), product.rows(), product.cols());
  for (int64_t k = 0; k < left.cols(); ++k) {
    for (int64_t j = 0; j < product.cols(); ++j) {
      for (int64_t i = 0; i < product.rows(); ++i) {
        const double kept = k == 0 ? beta : 1;
        co_yield layout.At(i, j, Gemm(alpha, left(i, k), right(k, j), kept, product(i, j)));
      }
    }
  }
}

scheduler::Plan PlanGemm(const Tile& a, const Tile& b, const Tile& c, int64_t edge,
                         const scheduler::Machine& machine) {
  const auto outline = [&](int64_t tile, const scheduler::Machine&) {
    const Tile left = Grid(a, tile, kProductDepth)(0, 0);
    const Tile right = Grid(b, kProductDepth, tile)(0, 0);
    const Tile block = Grid(c, tile)(0, 0);
    const double times = static_cast<double>(a.cols()) / static_cast<double>(left.cols());
    const double blocks =
        static_cast<double>(c.rect.size()) / static_cast<double>(block.rect.size());
    const scheduler::Call task = Gemm(1, left, right, 1, block);
    return scheduler::Outline{.stages = {{times, {{task, blocks, 1}}}},
                              .bytes_in = static_cast<double>(a.bytes() + b.bytes() + c.bytes()),
                              .bytes_out = static_cast<double>(c.bytes())};
  };
  return ChoosePlan(machine, absl::StrCat("GEMM of ", c.rows(), " x ", c.cols(), " x ", a.cols()),
                    EdgesFor(std::max(c.rows(), c.cols()), edge), outline);
}

TaskStream TiledTrsm(Triangle triangle, Diagonal diagonal, Tile t, Tile b, int64_t edge) {
  const Grid factor(t, edge);
  const Grid x(b, edge);
  const int64_t count = factor.rows();
  const auto row = [=](int64_t step) {
    return triangle == Triangle::kLower ? step : count - 1 - step;
  };
  for (int64_t step = 0; step < count; ++step) {
    const int64_t k = row(step);
    for (int64_t j = 0; j < x.cols(); ++j) {
      // X(k) = T(k, k)⁻¹ B(k)
      co_yield WithPriority(1, Trsm(triangle, diagonal, factor(k, k), x(k, j)));
      // B(i) -= T(i, k) X(k), and first for the row that is solved next.
      for (int64_t later = step + 1; later < count; ++later) {
        const int64_t i = row(later);
        co_yield WithPriority(later == step + 1, Gemm(-1, factor(i, k), x(k, j), 1, x(i, j)));
      }
    }
  }
}

}  // namespace hetd::dense
