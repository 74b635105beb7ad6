// Estimates of 1 / (‖a‖₁ ‖a⁻¹‖₁), by Hager's method with Higham's safeguard. Each takes about five
// solves, never overstates ‖a⁻¹‖₁, and gives 0 if a solve overflows. `norm` is ‖a‖₁.
#pragma once

#include <cstdint>

#include "kernels/dense/tile_kernels.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::dense {

// It needs no pivots: they only reorder the columns of a⁻¹.
scheduler::TaskStream LuRcond(Tile lu, Tile norm, Tile rcond, int64_t edge);
scheduler::TaskStream CholeskyRcond(Tile l, Tile norm, Tile rcond, int64_t edge);
// The triangle's own norm is estimated too.
scheduler::TaskStream TriangleRcond(Triangle triangle, Diagonal diagonal, Tile t, Tile rcond,
                                    int64_t edge);

}  // namespace hetd::dense
