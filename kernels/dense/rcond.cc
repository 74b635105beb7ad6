#include "kernels/dense/rcond.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/dense/blas.h"
#include "kernels/dense/lu.h"

namespace hetd::dense {
namespace {

using scheduler::Buffer;
using scheduler::Group;

constexpr int kMostAscents = 5;

// Reads 1 x 1 tiles into a stream, and remembers the first that had failed.
class Probe {
 public:
  Call Read(const Tile& tile) {
    if (!failed()) source_ = tile;
    return Fetch(source_, &value_);
  }
  // Infinity for a failure and for NaN, which only an overflow makes here.
  double value() const {
    return failed() || std::isnan(*value_) ? std::numeric_limits<double>::infinity() : *value_;
  }
  bool failed() const { return !value_.ok(); }
  const Tile& source() const { return source_; }

 private:
  Tile source_;
  absl::StatusOr<double> value_ = 0.0;
};

// x = (L U)⁻ᵀ x
TaskStream SolveTransposed(Tile lu, Tile x, int64_t edge) {
  co_yield Group(TiledTrsm(Triangle::kLower, Diagonal::kStored, lu.Transposed(), x, edge));
  co_yield Group(TiledTrsm(Triangle::kUpper, Diagonal::kUnit, lu.Transposed(), x, edge));
}

}  // namespace

TaskStream LuRcond(Tile lu, Tile norm, Tile rcond, int64_t edge) {
  const auto n = static_cast<double>(lu.rows());
  const auto vector = Buffer::Scratch("estimate vector", lu.type(), lu.rows(), 1);
  const auto real = Buffer::Scratch("estimate", lu.type(), 1, 1);
  const auto integer = Buffer::Scratch("estimate column", scheduler::ElementType::kI32, 1, 1);
  const Tile x = Tile::Of(*vector);
  const Tile size = Tile::Of(*real);
  const Tile index = Tile::Of(*integer);

  Probe probe;
  co_yield probe.Read(norm);
  const double a_norm = probe.value();
  // Every x has this 1-norm, so that a tiny, well-conditioned matrix does not overflow a⁻¹ x.
  const double scale = std::min(a_norm, 1.0);

  // Climbs ‖a⁻¹ x‖₁ over the unit ball, from its centre to the corner that the gradient points to.
  double best = 0;
  int64_t corner = -1;
  co_yield Fill(x, scale / n);
  for (int ascent = 1;; ++ascent) {
    co_yield Group(LuSolve(lu, std::nullopt, x, edge));
    co_yield Norm1(x, size);
    co_yield probe.Read(size);
    if (probe.value() <= best) break;
    best = probe.value();
    if (std::isinf(best) || ascent == kMostAscents) break;

    co_yield Sign(x, scale);
    co_yield Group(SolveTransposed(lu, x, edge));
    co_yield Argmax(x, index);
    co_yield probe.Read(index);
    if (probe.failed() || static_cast<int64_t>(probe.value()) == corner) break;
    corner = static_cast<int64_t>(probe.value());
    co_yield Fill(x, 0);
    co_yield Fill(x.Rows(corner, 1), scale);
  }

  // A vector of alternating signs catches the matrices on which the climb stalls.
  if (!probe.failed()) {
    co_yield Alternate(x, scale / (1.5 * n));
    co_yield Group(LuSolve(lu, std::nullopt, x, edge));
    co_yield Norm1(x, size);
    co_yield probe.Read(size);
    best = std::max(best, probe.value());
  }

  if (probe.failed()) {
    co_yield PassFailure(probe.source(), rcond);
  } else {
    co_yield Fill(rcond, a_norm > 0 && best > 0 ? std::min(scale / a_norm / best, 1.0) : 0.0);
  }
}

}  // namespace hetd::dense
