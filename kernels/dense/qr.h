// Householder QR and its solves, as streams of tile tasks. `edge` is the tiles' size.
#pragma once

#include <cstdint>

#include "kernels/dense/tile_kernels.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/placement/machine.h"
#include "scheduler/placement/plan.h"

namespace hetd::dense {

using scheduler::TaskStream;

// a = Q R in place. The result, with `tau`, is that of LAPACK's geqrf.
TaskStream Qr(Tile a, Tile tau, int64_t edge, scheduler::Machine machine);
scheduler::Plan PlanQr(const Tile& a, int64_t edge, const scheduler::Machine& machine);

// b = Q b, or Qᴴ b.
TaskStream QrApply(Tile qr, Tile tau, bool adjoint, Tile b, int64_t edge);

// For an m × n matrix with m ≥ n, and a b of m rows. The top n rows of b become the x that
// minimises ‖Q R x - b‖₂; or if `adjoint`, all of b becomes the shortest x with (Q R)ᴴ x = those
// rows.
TaskStream QrSolve(Tile qr, Tile tau, bool adjoint, Tile b, int64_t edge);

}  // namespace hetd::dense
