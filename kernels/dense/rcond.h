// Estimates of 1 / (‖a‖₁ ‖a⁻¹‖₁), by Hager's method with Higham's safeguard. Each takes about five
// solves, never overstates ‖a⁻¹‖₁, and gives 0 if a solve overflows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "kernels/dense/tile_kernels.h"

namespace hetd::dense {

// x = m x, or mᴴ x.
using Operator = std::function<TaskStream(const Tile& x, bool adjoint)>;

struct ConditionEstimate {
  // The vectors x that are tried, besides the columns of the identity, which count from 0.
  static constexpr int64_t kCentre = -1, kAlternating = -2;

  // ‖x‖₁, such that a tiny, well-conditioned matrix does not overflow a⁻¹ x.
  double scale() const { return std::min(norm, 1.0); }
  double rcond() const {
    return norm > 0 && growth > 0 ? std::min(scale() / norm / growth, 1.0) : 0;
  }

  double norm = 0;          // ‖a‖₁
  double growth = 0;        // The largest ‖a⁻¹ x‖₁, or infinity after a failure.
  int64_t start = kCentre;  // The x that gave it.
};

// Sets the column x to one of those.
TaskStream SetStart(int64_t start, double scale, Tile x);

// `a` serves for its type and order.
TaskStream EstimateCondition(Operator inverse, Tile a, double norm, ConditionEstimate* estimate);

// `factors` has the type and the order of a, and `norm` is ‖a‖₁.
TaskStream EstimateRcond(Operator inverse, Tile factors, Tile norm, Tile rcond);

}  // namespace hetd::dense
