// Estimates of 1 / (‖a‖₁ ‖a⁻¹‖₁), by Hager's method with Higham's safeguard. Each takes about five
// solves, never overstates ‖a⁻¹‖₁, and gives 0 if a solve overflows.
#pragma once

#include <functional>

#include "kernels/dense/tile_kernels.h"

namespace hetd::dense {

// x = m x, or mᴴ x.
using Operator = std::function<TaskStream(const Tile& x, bool adjoint)>;

// `factors` has the type and the order of a, and `norm` is ‖a‖₁.
TaskStream EstimateRcond(Operator inverse, Tile factors, Tile norm, Tile rcond);

}  // namespace hetd::dense
