// Whether an elastic body's supports leave it free to move.
#pragma once

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/mesh.h"

namespace hetd::fem {

// `fixed` has x, y and z of each node in turn, which are NaN where it is free. Refuses a connected
// part that can slide or turn, and one that hangs on the rest by a hinge. It names the motion.
// Returns whether there are such hinges, among which it cannot find a linkage.
absl::StatusOr<bool> CheckSupports(Team& team, const Mesh& mesh, absl::Span<const double> fixed);

}  // namespace hetd::fem
