// LU factorisation and its solves, as streams of tile tasks. `edge` is the tiles' size.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/dense/steps.h"
#include "kernels/dense/tile_kernels.h"
#include "scheduler/placement/machine.h"
#include "scheduler/placement/plan.h"

namespace hetd::dense {

// P a = L U in place, on block columns, with partial pivoting. The result is that of LAPACK's
// getrf.
TaskStream Lu(Tile a, Tile pivots, OnBadPivot on_bad_pivot, int64_t edge,
              scheduler::Machine machine, Attempt attempt = {});

// The edge and the devices for factoring a. `edge` is 0 to leave that open.
scheduler::Plan PlanLu(const Tile& a, int64_t edge, const scheduler::Machine& machine);

// b = (Pᵀ L U)⁻¹ b, or the same for its transpose.
TaskStream LuSolve(Tile lu, std::optional<Tile> pivots, bool transposed, Tile b, int64_t edge);

}  // namespace hetd::dense
