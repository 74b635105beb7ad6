// What is left to do after Stabilise: SUPG still overshoots beside a layer that is thinner than the
// cells, by up to 40% on tetrahedra. Upwinding the few nodes there stops that. It serves
// for the layers of a strong reaction too.
#pragma once

#include <algorithm>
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

  // Sources and fluxes leave u unbounded, but not the unforced field, which solves the problem
  // without them. Returns whether Mend needs that field to tell if `u` overshoots.
  bool NeedsUnforced(absl::Span<const double> u) const;

  // Finds further nodes at which `u` overshoots, and adds the least diffusion along their edges
  // that leaves no positive entry beside the diagonal. That conserves u, and keeps the rows' sums.
  // Returns whether there were any. `unforced` may be empty.
  bool Mend(absl::Span<const double> u, absl::Span<const double> unforced, AssembledSystem& system);

 private:
  // By the maximum principle.
  struct Bounds {
    void Admit(double value) {
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    }
    // 1 above them, −1 below them, and otherwise 0.
    int SideOf(double value, double slack) const {
      return value > highest + slack ? 1 : value < lowest - slack ? -1 : 0;
    }

    double lowest = HUGE_VAL, highest = -HUGE_VAL;
  };

  bool IsBesideLayer(int64_t row, absl::Span<const double> u, const AssembledSystem& system,
                     double least_jump) const;

  const absl::Span<const double> fixed_;
  std::vector<bool> is_touched_;
  std::vector<bool>
      candidates_;  // With convection or reaction, the free nodes that are not yet upwinded.
  Bounds bounds_, unforced_bounds_;
};

}  // namespace hetd::internal
