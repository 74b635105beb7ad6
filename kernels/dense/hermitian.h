// The test that a matrix is Hermitian. Cholesky reads one triangle, so it needs that to be so.
#pragma once

#include "scheduler/memory/tile.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/placement/machine.h"

namespace hetd::dense {

// Announces "asymmetry.row" and "asymmetry.col", counted from 1, if an element of the lower
// triangle is not the conjugate of its image: the first such, by columns. A difference of up to
// 256 ε √|a(i, i) a(j, j)| is taken for rounding. The host does the work, whatever the run's
// devices.
scheduler::TaskStream FindAsymmetry(scheduler::Tile a, scheduler::Machine machine);

}  // namespace hetd::dense
