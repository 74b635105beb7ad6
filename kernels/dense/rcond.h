// Estimates a matrix's condition from its LU factors.
#pragma once

#include <cstdint>

#include "kernels/dense/tile_kernels.h"
#include "scheduler/task_stream.h"

namespace hetd::dense {

// rcond ≈ 1 / (‖a‖₁ ‖a⁻¹‖₁), given norm = ‖a‖₁, by Hager's method with Higham's safeguard. It takes
// about five solves, never overstates ‖a⁻¹‖₁, and gives 0 if a solve overflows. It needs no pivots:
// they only reorder the columns of a⁻¹.
scheduler::TaskStream LuRcond(Tile lu, Tile norm, Tile rcond, int64_t edge);

}  // namespace hetd::dense
