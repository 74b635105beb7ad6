// What is left to do after Stabilise: SUPG still overshoots beside a layer that is thinner than the
// cells, by up to 40% on tetrahedra. Upwinding the few nodes there stops that. It serves
// for the layers of a strong reaction too.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "hetd/fem.h"

namespace hetd::internal {

class Upwinder {
 public:
  // `is_touched` is Stabilised's, or empty. `problem` must outlive this object.
  Upwinder(const FemProblem& problem, std::vector<bool> is_touched);

  // Finds further nodes at which `u` overshoots, and adds the least diffusion along their edges
  // that leaves no positive entry beside the diagonal. That conserves u, and keeps the rows' sums.
  // Returns whether there were any.
  bool Mend(absl::Span<const double> u, AssembledSystem& system);

 private:
  bool IsBesideLayer(int64_t row, absl::Span<const double> u, const AssembledSystem& system,
                     double least_jump) const;

  const absl::Span<const double> fixed_;
  std::vector<bool> is_touched_;
  std::vector<bool>
      candidates_;  // With convection or reaction, the free nodes that are not yet upwinded.
  double lowest_ = HUGE_VAL, highest_ = -HUGE_VAL;  // By the maximum principle.
};

}  // namespace hetd::internal
