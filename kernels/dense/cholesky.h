// Cholesky factorisation and its solve, as streams of tile tasks. `edge` is the tiles' size.
#pragma once

#include <cstdint>

#include "kernels/dense/tile_kernels.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/placement/machine.h"
#include "scheduler/placement/plan.h"

namespace hetd::dense {

using scheduler::TaskStream;

// a = L Lᴴ, in a's lower triangle. The upper one is neither read nor changed.
TaskStream Cholesky(Tile a, OnBadPivot on_bad_pivot, int64_t edge, scheduler::Machine machine);
scheduler::Plan PlanCholesky(const Tile& a, int64_t edge, const scheduler::Machine& machine);

// b = (L Lᴴ)⁻¹ b
TaskStream CholeskySolve(Tile l, Tile b, int64_t edge);

}  // namespace hetd::dense
