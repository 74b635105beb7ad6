// The values that a problem's exact solution cannot leave. Cutting a node's value off there can
// only bring it closer to that solution.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "hetd/fem.h"

namespace hetd::internal {

class MaximumPrinciple {
 public:
  // `problem` has been checked.
  explicit MaximumPrinciple(const FemProblem& problem);

  bool allows_one_value() const { return range_.lowest == range_.highest; }
  // Whether `u` overshoots by more than half a per cent of its range.
  bool IsBrokenBy(absl::Span<const double> u) const;

  // Sources and fluxes leave u unbounded, but not the unforced field, which solves the problem
  // without them. Returns whether it takes that field to tell if `u` overshoots.
  bool NeedsUnforced(absl::Span<const double> u) const;

  // `unforced` may be empty.
  void CutOff(absl::Span<const double> unforced, std::vector<double>& u) const;

 private:
  struct Range {
    void Admit(double value) {
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    }
    // How far above it a value is, or negative for one below.
    double Excess(double value) const {
      return value > highest ? value - highest : value < lowest ? value - lowest : 0;
    }

    double lowest = HUGE_VAL, highest = -HUGE_VAL;
  };

  double SlackOf(absl::Span<const double> u) const;

  std::vector<int32_t> nodes_;  // The free ones that lie on a cell.
  Range range_, unforced_range_;
};

}  // namespace hetd::internal
