#include "kernels/dense/rcond.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "kernels/dense/blas.h"
#include "kernels/dense/lu.h"
#include "kernels/dense/scalar_reader.h"
#include "kernels/dense/tiling.h"

namespace hetd::dense {
namespace {

using scheduler::Buffer;
using scheduler::Group;

constexpr int kMaxAscents = 5;

class Estimator {
 public:
  explicit Estimator(const Tile& a)
      : vector_(Buffer::Scratch("estimate vector", a.type(), a.rows(), 1)),
        size_(Buffer::Scratch("estimate", PartOf(a.type()), 1, 1)) {}

  // Each of the next two sets the matrix's norm.
  TaskStream ReadNorm(Tile norm) {
    co_yield reader_.Read(norm);
    norm_ = reader_.value();
  }
  TaskStream EstimateNorm(const Operator* matrix) {
    co_yield Group(Climb(matrix, 1));
    norm_ = best_;
  }

  TaskStream Estimate(const Operator* inverse, double norm, ConditionEstimate* estimate) {
    *estimate = {.norm = norm};
    co_yield Group(Climb(inverse, estimate->scale()));
    estimate->growth = best_;
    estimate->start = start_;
  }

  TaskStream Rcond(const Operator* inverse, Tile rcond) {
    ConditionEstimate estimate;
    co_yield Group(Estimate(inverse, norm_, &estimate));
    if (reader_.failed()) {
      co_yield PassFailure(reader_.source(), rcond);
    } else {
      co_yield Fill(rcond, estimate.rcond());
    }
  }

 private:
  // Climbs ‖m x‖₁ over the ball ‖x‖₁ ≤ scale, from its centre to the corner that the gradient
  // points to.
  TaskStream Climb(const Operator* m, double scale) {
    const Tile x = Tile::Of(*vector_), size = Tile::Of(*size_), index = Tile::Of(*index_);
    best_ = 0;
    int64_t corner = ConditionEstimate::kCentre;
    co_yield Group(SetStart(corner, scale, x));
    for (int ascent = 1;; ++ascent) {
      co_yield Group((*m)(x, /*adjoint=*/false));
      co_yield Norm1(x, size);
      co_yield reader_.Read(size);
      if (reader_.value() <= best_) break;
      best_ = reader_.value();
      start_ = corner;
      if (std::isinf(best_) || ascent == kMaxAscents) break;

      co_yield Sign(x, scale);
      co_yield Group((*m)(x, /*adjoint=*/true));
      co_yield Argmax(x, index);
      co_yield reader_.Read(index);
      if (reader_.failed() || static_cast<int64_t>(reader_.value()) == corner) break;
      corner = static_cast<int64_t>(reader_.value());
      co_yield Group(SetStart(corner, scale, x));
    }
    if (reader_.failed()) co_return;

    // A vector of alternating signs catches the matrices on which the climb stalls.
    co_yield Group(SetStart(ConditionEstimate::kAlternating, scale, x));
    co_yield Group((*m)(x, /*adjoint=*/false));
    co_yield Norm1(x, size);
    co_yield reader_.Read(size);
    if (reader_.value() > best_) start_ = ConditionEstimate::kAlternating;
    best_ = std::max(best_, reader_.value());
  }

  const std::shared_ptr<Buffer> vector_;
  const std::shared_ptr<Buffer> size_;
  const std::shared_ptr<Buffer> index_ =
      Buffer::Scratch("estimate column", scheduler::ElementType::kI32, 1, 1);
  ScalarReader reader_;
  double norm_ = 0;
  double best_ = 0;
  int64_t start_ = ConditionEstimate::kCentre;
};

}  // namespace

TaskStream SetStart(int64_t start, double scale, Tile x) {
  const auto n = static_cast<double>(x.rows());
  if (start == ConditionEstimate::kAlternating) {
    co_yield Alternate(x, scale / (1.5 * n));
  } else if (start == ConditionEstimate::kCentre) {
    co_yield Fill(x, scale / n);
  } else {
    co_yield Fill(x, 0);
    co_yield Fill(x.Rows(start, 1), scale);
  }
}

TaskStream EstimateCondition(Operator inverse, Tile a, double norm, ConditionEstimate* estimate) {
  Estimator estimator(a);
  co_yield Group(estimator.Estimate(&inverse, norm, estimate));
}

TaskStream EstimateRcond(Operator inverse, Tile factors, Tile norm, Tile rcond) {
  Estimator estimator(factors);
  co_yield Group(estimator.ReadNorm(norm));
  co_yield Group(estimator.Rcond(&inverse, rcond));
}

// The triangle's own norm is estimated too.
TaskStream Expand(TiledTriangleRcondArgs args, Machine machine) {
  const int64_t edge = EdgeLike(PlanLu, args.t, args.tile, machine);
  const Triangle other = args.triangle == Triangle::kLower ? Triangle::kUpper : Triangle::kLower;
  const auto by = [&](decltype(TiledTrsm)* operation) -> Operator {
    return [=](const Tile& x, bool adjoint) {
      return operation(adjoint ? other : args.triangle, args.diagonal,
                       adjoint ? args.t.Adjoint() : args.t, x, edge, 1);
    };
  };
  const Operator matrix = by(TiledTrmm), inverse = by(TiledTrsm);
  Estimator estimator(args.t);
  co_yield Group(estimator.EstimateNorm(&matrix));
  co_yield Group(estimator.Rcond(&inverse, args.rcond));
}

}  // namespace hetd::dense
