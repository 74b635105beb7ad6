// Cholesky factorisation and its solve, as streams of tile tasks. `edge` is the tiles' size.
#pragma once

#include <cstdint>

#include "kernels/dense/steps.h"
#include "scheduler/placement/plan.h"

namespace hetd::dense {

// a = L Lᴴ in place, in the lower triangle.
TaskStream Cholesky(Tile a, OnBadPivot on_bad_pivot, int64_t edge, Machine machine,
                    Attempt attempt = {});

// The edge and the devices for factoring a. `edge` is 0 to leave that open.
scheduler::Plan PlanCholesky(const Tile& a, int64_t edge, const Machine& machine);

// b = (L Lᴴ)⁻¹ b
TaskStream CholeskySolve(Tile l, Tile b, int64_t edge);

}  // namespace hetd::dense
