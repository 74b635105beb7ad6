// Operations on vectors of any length, or on matrices element by element, as streams of tile tasks.
// The order of a sum depends on shape and layout, and on whether there is an accelerator.
#pragma once

#include "kernels/dense/tile_kernels.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/placement/machine.h"

namespace hetd::dense {

using scheduler::TaskStream;

// The call of an element-wise tile kernel, chunk by chunk.
TaskStream InChunks(Call whole, scheduler::Machine machine);

// result = Σ x(i, j) y(i, j)
TaskStream TiledDot(Tile x, Tile y, Tile result, scheduler::Machine machine);

// size = the measure of all of x, which is not kSumOfModuli.
TaskStream TiledSize(Measure measure, Tile x, Tile size, scheduler::Machine machine);

// index = the first row where the column x is largest.
TaskStream TiledArgmax(Tile x, Tile index, scheduler::Machine machine);

// size = ‖a‖₁, by block columns of `edge`.
TaskStream TiledNorm1(Tile a, Tile size, int64_t edge);

}  // namespace hetd::dense
