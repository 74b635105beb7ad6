// The prolongation of smoothed aggregation (Vaněk, Mandel and Brezina): the near null space, cut
// into aggregates, after one step of Jacobi's iteration.
#pragma once

#include "absl/status/statusor.h"
#include "kernels/sparse/multigrid/aggregation.h"

namespace hetd::sparse::multigrid {

// On aggregate J the modes are B = Q R, and the tentative prolongation is Q = B R⁻¹. Each of these
// has a square block for each aggregate.
struct Factors {
  LargeVector<double> r;        // The next level's modes.
  LargeVector<double> inverse;  // With a column of zeros for a mode that depends on the others.
};

absl::StatusOr<Factors> FactorModes(scheduler::Team& team, const Level& level,
                                    const Aggregates& aggregates);

// The step for SmoothProlongation, on a level whose D⁻¹ A has this spectral radius.
double ProlongationStep(const BlockRows& a, double radius, bool is_symmetric);

// (I − step D⁻¹ A) Q.
// A weak link acts as if both its nodes were in one aggregate, so the result stays sparse and
// still reproduces the modes.
absl::StatusOr<BlockRows> SmoothProlongation(scheduler::Team& team, const Level& level,
                                             const Links& links, const Aggregates& aggregates,
                                             const Factors& factors, double step);

}  // namespace hetd::sparse::multigrid
