// Between assembled equations and the sparse solvers.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/fem/csr.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/matrix.h"
#include "kernels/sparse/solver.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::fem {

absl::StatusOr<std::shared_ptr<sparse::Matrix>> Pack(Team& team, const Equations& equations,
                                                     scheduler::ElementType type);

// With the default tolerance of finite elements.
sparse::Limits LimitsIn(scheduler::ElementType type, sparse::Limits limits);

// Replaces the right-hand side in `vector` by the solution. A failure goes to `steps`.
scheduler::TaskStream SolveInPlace(prepared::HostSteps* steps, const sparse::Solver* solver,
                                   sparse::Limits limits, std::vector<double>* vector,
                                   sparse::Outcome* outcome);

}  // namespace hetd::fem
