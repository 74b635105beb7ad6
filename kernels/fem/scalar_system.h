// A scalar problem's equations with their fluxes, which steady and transient solves share: how they
// are assembled, and what a solution of them says of the flows.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/csr.h"
#include "kernels/fem/films.h"
#include "kernels/fem/prepared_mesh.h"
#include "kernels/fem/problem.h"
#include "kernels/fem/refinement.h"
#include "kernels/prepared/host_steps.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::fem {

// Totals over the cells.
struct Balance {
  double source = 0;    // Of the coefficients.
  double absorbed = 0;  // By convection and reaction.
  double stored = 0;
};

struct Flows {
  Residual residual;
  Balance balance;
  std::vector<double> inflows;  // Through the face of each of the problem's fluxes.
};

struct ScalarSystem {
  // Those of u in the films and in `cells`, which are `equations` or an extension of them. Unless
  // `is_forced`, sources, fluxes and ambient values are left out. Nothing is stored.
  absl::StatusOr<Flows> FlowsOf(Team& team, const Equations& cells, const PreciseField& u,
                                absl::Span<const double> ambients, bool is_forced = true) const;

  Equations equations;  // Without the films.
  Films films;
  std::vector<double> given_inflows;  // Through the face of each flux, apart from its film.
  double volume = 0;
  double source = 0;
  bool absorbs = false;  // Whether there is convection or a reaction.
};

// Assembles the cells, with upwinding where `traits` found that it is needed, and adds the fluxes
// and the loads. Refuses a mesh that is folded or not glued. A failure goes to `steps`.
scheduler::TaskStream AssembleScalar(prepared::HostSteps* steps, const PreparedMesh* prepared,
                                     const Problem* problem, Traits traits,
                                     scheduler::ElementType type, ScalarSystem* system);

// rhs − A u, or unless `is_forced`, −A u. It is found from the rows' sums and the differences
// between nodes, so a level that all nodes share costs no digits.
absl::StatusOr<Residual> ResidualOf(Team& team, const Equations& equations, const PreciseField& u,
                                    bool is_forced = true);

}  // namespace hetd::fem
