// The measure by which HPL judges a solution, taken in the executor so that no view is needed.
#pragma once

#include <cstdint>

#include "scheduler/memory/tile.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/placement/machine.h"

namespace hetd::dense {

// Announces "residual": the largest ‖r‖∞ / (ε n (‖a‖∞ ‖x‖∞ + ‖b‖∞)) of a system of order n.
// `norms` is real, with a row for each right-hand side, and the columns ‖b‖∞, ‖x‖∞ and ‖r‖∞. At the
// top of its fourth column is ‖a‖∞. A row whose ‖r‖∞ has overflowed is left out.
scheduler::TaskStream WorstResidual(scheduler::Tile norms, int64_t n, scheduler::Machine machine);

}  // namespace hetd::dense
