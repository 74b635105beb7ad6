// The prolongation of smoothed aggregation (Vaněk, Mandel and Brezina): the near null space, cut
// into aggregates, after one step of Jacobi's iteration.
#pragma once

#include "absl/status/statusor.h"
#include "kernels/sparse/multigrid/aggregation.h"
#include "kernels/sparse/multigrid/block_links.h"

namespace hetd::sparse::multigrid {

// (I − step D⁻¹ A) Q, where the modes on each aggregate are Q R, and the next level's are R.
// A weak link acts as if both its nodes were in one aggregate, so the result stays sparse and
// still reproduces the modes.
absl::StatusOr<Prolongation> SmoothProlongation(scheduler::Team& team, const BlockLevel& level,
                                                const BlockLinks& links,
                                                const Aggregates& aggregates, double step);

}  // namespace hetd::sparse::multigrid
