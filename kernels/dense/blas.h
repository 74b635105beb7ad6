// BLAS operations of any size, as streams of tile tasks. `edge` is the tiles' size.
#pragma once

#include <cstdint>

#include "kernels/dense/tile_kernels.h"
#include "scheduler/plan.h"
#include "scheduler/task_stream.h"

namespace hetd::dense {

using scheduler::TaskStream;

// y += alpha x
TaskStream TiledAxpy(double alpha, Tile x, Tile y, scheduler::Machine machine);

// result = Σ x(i, j) y(i, j), in an order that depends on shape and layout, and on whether there is
// an accelerator.
TaskStream TiledDot(Tile x, Tile y, Tile result, scheduler::Machine machine);

// result = ‖a‖₁
TaskStream TiledNorm1(Tile a, Tile result, int64_t edge);

// c = alpha a b + beta c
TaskStream TiledGemm(double alpha, Tile a, Tile b, double beta, Tile c, int64_t edge,
                     scheduler::Machine machine);
// The edge and the devices for that. `edge` is 0 to leave it open.
scheduler::Plan PlanGemm(const Tile& a, const Tile& b, const Tile& c, int64_t edge,
                         const scheduler::Machine& machine);

// b = t⁻¹ b
TaskStream TiledTrsm(Triangle triangle, Diagonal diagonal, Tile t, Tile b, int64_t edge);

}  // namespace hetd::dense
