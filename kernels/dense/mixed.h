// A solve to f64 accuracy from factors in f32.
#pragma once

#include <cstdint>

#include "kernels/dense/tile_kernels.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/placement/machine.h"
#include "scheduler/placement/plan.h"

namespace hetd::dense {

using scheduler::TaskStream;

struct MixedSystem {
  Tile a;
  Tile low;  // As large as a, in f32.
  Tile pivots;
  Tile b;
};

// b = a⁻¹ b. It factors `low` and refines x until, in every column,
//
//   ‖b - a x‖∞ ≤ √n ε ‖a‖∞ ‖x‖∞
//
// If the residual stops halving before that, it factors a itself, in place, and solves with that.
// It announces "solver.refinements" and "solver.fell_back".
TaskStream MixedSolve(MixedSystem system, int64_t edge, scheduler::Machine machine);

}  // namespace hetd::dense
