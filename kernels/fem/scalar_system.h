// A scalar problem's equations with their fluxes, which steady and transient solves share: how they
// are assembled, and what a solution of them says of the flows.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/csr.h"
#include "kernels/fem/prepared_mesh.h"
#include "kernels/fem/problem.h"
#include "kernels/prepared/host_steps.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::fem {

// Totals over the cells.
struct Balance {
  double source = 0;    // Of the coefficients.
  double absorbed = 0;  // By convection and reaction.
  double stored = 0;
};

struct ScalarSystem {
  // Of a solution u, whose Residual that is. It stores nothing.
  Balance BalanceOf(absl::Span<const double> u, absl::Span<const double> residual) const;

  Equations equations;
  double volume = 0;
  double source = 0;
  bool absorbs = false;           // Whether there is convection or a reaction.
  std::vector<double> transfers;  // For each node, ∫ transfer φᵢ over the faces. It may be empty.
};

// Assembles the cells, with upwinding where `traits` found that it is needed, and adds the fluxes
// and the loads. Refuses a mesh that is folded or not glued. A failure goes to `steps`.
scheduler::TaskStream AssembleScalar(prepared::HostSteps* steps, const PreparedMesh* prepared,
                                     const Problem* problem, Traits traits,
                                     scheduler::ElementType type, ScalarSystem* system);

// rhs − A u. It is found from the rows' sums and the differences between nodes, so a level that all
// nodes share costs no digits.
absl::StatusOr<std::vector<double>> Residual(Team& team, const Equations& equations,
                                             absl::Span<const double> u);

}  // namespace hetd::fem
