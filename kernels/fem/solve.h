// A whole steady problem, from its coefficients and boundary conditions to the field.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/fem/linear_solve.h"
#include "kernels/fem/prepared_mesh.h"
#include "kernels/fem/problem.h"
#include "kernels/fem/scalar_system.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/solver.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::fem {

struct Solution {
  // Sets the three members after `u`.
  void TakeFlows(Flows flows, absl::FunctionRef<bool(int64_t)> is_fixed);

  PreciseField u;
  std::vector<double> reactions;  // What flows in at each fixed node.
  std::vector<double> inflows;    // Through the face of each flux.
  Balance balance;
  double volume = 0;
  int64_t upwinded_cells = 0;
  const sparse::Method* method = nullptr;
  sparse::Outcome outcome;  // Of the system that gave u, with the iterations of all.
};

// `problem` is on the mesh of `prepared`, and its faces' nodes are in range. Beyond assembling and
// solving, it keeps convection from overshooting, and keeps the answer's digits whatever the
// boundary's values and the contrast between materials. A failure goes to `steps`.
scheduler::TaskStream Solve(prepared::HostSteps* steps, const PreparedMesh* prepared,
                            Problem* problem, SolveOptions options, sparse::Limits limits,
                            Solution* solution);

}  // namespace hetd::fem
