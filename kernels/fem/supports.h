// Whether an elastic body's supports leave it free to move.
#pragma once

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/mesh.h"

namespace hetd::fem {

// `fixed` has x, y and z of each node in turn, which are NaN where it is free. Refuses a connected
// part that can slide or turn, and one that hangs on the rest by a hinge. It names the motion.
// So it does a linkage. It returns true if there are too many hinged parts to look for one.
absl::StatusOr<bool> CheckSupports(Team& team, const Mesh& mesh, absl::Span<const double> fixed);

}  // namespace hetd::fem
