// The test that a matrix is Hermitian, for factorisations that read only one triangle.
#pragma once

#include "absl/status/statusor.h"
#include "kernels/dense/primitives/block.h"
#include "scheduler/operation/team.h"

namespace hetd::dense {

// On the host, with the allowance for rounding that tiled_find_asymmetry makes. `team` may be null.
absl::StatusOr<bool> IsHermitian(const Block& a, scheduler::Team* team);

}  // namespace hetd::dense
