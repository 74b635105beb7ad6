// The stresses in an elastic body, and the forces that they put on its nodes.
//
// A stiff part may move and turn far more than it strains. So each cell's rigid motion is taken out
// of its displacements first, in twice the precision of f64.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/elasticity.h"
#include "kernels/fem/precise_field.h"
#include "kernels/fem/recovery.h"
#include "kernels/fem/refinement.h"

namespace hetd::fem {

// Here, arrays have x, y and z of each node in turn. Stresses compare by von Mises's.
absl::Status RecoverStress(Team& team, const Mesh& mesh, const Materials& materials,
                           const PreciseField& u, const Recovered& out);

// `loads` less the cells' forces, at the nodes that are wanted. It is 0 at the others.
absl::StatusOr<Residual> ResidualForces(Team& team, const Mesh& mesh, const Materials& materials,
                                        const PreciseField& u, absl::Span<const double> loads,
                                        absl::FunctionRef<bool(int64_t)> is_wanted);

}  // namespace hetd::fem
