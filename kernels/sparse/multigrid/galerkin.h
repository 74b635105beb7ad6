// The matrix of the next level.
#pragma once

#include "absl/status/statusor.h"
#include "kernels/sparse/multigrid/level.h"
#include "kernels/sparse/multigrid/scalar_level.h"

namespace hetd::sparse::multigrid {

// Sets `a` to R A P, and `masses`. It is ResourceExhausted if the product fills in.
absl::StatusOr<BlockLevel> GalerkinProduct(scheduler::Team& team, const BlockRows& r,
                                           const BlockLevel& fine, const BlockRows& p);
absl::StatusOr<ScalarLevel> GalerkinProduct(scheduler::Team& team, const BlockRows& r,
                                            const ScalarLevel& fine, const BlockRows& p);

}  // namespace hetd::sparse::multigrid
