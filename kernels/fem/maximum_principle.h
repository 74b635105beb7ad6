// The values that a problem's exact solution cannot leave. Cutting a node's value off there can
// only bring it closer to that solution.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/problem.h"

namespace hetd::fem {

class MaximumPrinciple {
 public:
  static absl::StatusOr<MaximumPrinciple> Create(Team& team, const Problem& problem);

  bool allows_one_value() const { return bounds_.forced.lowest == bounds_.forced.highest; }
  // Whether `u` overshoots by more than half a per cent of its range.
  bool IsBrokenBy(absl::Span<const double> u) const;

  // Sources and fluxes leave u unbounded, but not the unforced field, which solves the problem
  // without them. Returns whether it takes that field to tell if `u` overshoots.
  bool NeedsUnforced(absl::Span<const double> u) const;

  // `unforced` may be empty.
  void CutOff(absl::Span<const double> unforced, std::vector<double>& u) const;

 private:
  // It starts empty.
  struct Range {
    void Include(double value) { Include({value, value}); }
    void Include(const Range& other) {
      lowest = std::min(lowest, other.lowest);
      highest = std::max(highest, other.highest);
    }
    // How far above it a value is, or negative for one below.
    double Excess(double value) const {
      return value > highest ? value - highest : value < lowest ? value - lowest : 0;
    }

    double lowest = HUGE_VAL, highest = -HUGE_VAL;
  };
  struct Bounds {
    // Widens them for a cell with these coefficients.
    void AllowFor(const double* c);

    Range forced, unforced;
  };

  MaximumPrinciple() = default;
  double SlackOf(absl::Span<const double> u) const;

  std::vector<int32_t> nodes_;  // The free ones that lie on a cell.
  Bounds bounds_;
};

}  // namespace hetd::fem
