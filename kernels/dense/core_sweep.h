// A factorisation on the host's cores alone. It looks right: a gang of cores works along the
// critical path, while the others update the rest of the matrix in two-dimensional blocks.
#pragma once

#include "kernels/dense/steps.h"
#include "scheduler/placement/machine.h"
#include "scheduler/placement/plan.h"

namespace hetd::dense {

// Whether panels of this width are worth weighing for `a`. One of any EdgesFor is.
bool SuitsCores(const Tile& a, int64_t edge);

// The blocks follow from the shapes and the count of cores. Rates decide only the gangs' sizes,
// which change no result.
TaskStream SweepOnCores(const Steps* steps, scheduler::Machine machine);

// For the planner: the first panel, and then its updates with the second.
scheduler::Outline::Batch OpeningOnCores(const Steps& steps, const scheduler::Machine& machine);
scheduler::Outline::Stage FirstStageOnCores(const Steps& steps, const scheduler::Machine& machine);

}  // namespace hetd::dense
