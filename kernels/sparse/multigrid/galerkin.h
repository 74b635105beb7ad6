// The matrix of the next level.
#pragma once

#include "absl/status/statusor.h"
#include "kernels/sparse/multigrid/level.h"

namespace hetd::sparse::multigrid {

// Sets `a` to R A P, and `masses`. It is ResourceExhausted if the product fills in.
absl::StatusOr<Level> GalerkinProduct(scheduler::Team& team, const BlockRows& r, const Level& fine,
                                      const BlockRows& p);

}  // namespace hetd::sparse::multigrid
