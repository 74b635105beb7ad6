// The values that a problem's exact solution cannot leave. Cutting a node's value off there can
// only bring it closer to that solution.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/films.h"
#include "kernels/fem/problem.h"

namespace hetd::fem {

// It starts empty.
struct Range {
  bool empty() const { return !(lowest <= highest); }
  double span() const { return highest - lowest; }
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

class MaximumPrinciple {
 public:
  // Of a steady problem, and its films.
  static absl::StatusOr<MaximumPrinciple> Create(Team& team, const Problem& problem,
                                                 const Films& films);
  // It leaves out the conditions that may change with time.
  static absl::StatusOr<MaximumPrinciple> OverTime(Team& team, const Problem& problem);

  // Widens `reach` by all that can drive u at one time. An empty one first gets the values of `u`.
  void Widen(Range& reach, absl::Span<const double> u, absl::Span<const double> fixed,
             absl::Span<const double> loads, const Films& films,
             absl::Span<const double> ambients) const;
  // Widens `taken` by the values of `u` at the nodes that lie on a cell.
  void Include(Range& taken, absl::Span<const double> u) const;
  // For the user, if `u` overshoots `reach`. If that is unbounded, `taken` sets the scale.
  std::optional<std::string> WarningFor(const Range& reach, const Range& taken,
                                        absl::Span<const double> u) const;

  bool allows_one_value() const { return bounds_.forced.lowest == bounds_.forced.highest; }
  // Whether `u` overshoots by more than half a per cent of its range.
  bool IsBrokenBy(absl::Span<const double> u) const;

  // Sources and fluxes leave u unbounded, but not the unforced field, which solves the problem
  // without them. Returns whether it takes that field to tell if `u` overshoots.
  bool NeedsUnforced(absl::Span<const double> u) const;

  // `unforced` may be empty.
  void CutOff(absl::Span<const double> unforced, PreciseField& u) const;

 private:
  struct Bounds {
    // Widens them for a cell with these coefficients.
    void AllowFor(const double* c);
    void AllowFor(absl::Span<const double> loads, const Films& films,
                  absl::Span<const double> ambients);

    Range forced, unforced;
  };

  MaximumPrinciple() = default;
  // `given` are the values that the conditions set.
  double SlackOf(const Range& given, absl::Span<const double> u) const;

  std::vector<int32_t> nodes_;        // The free ones that lie on a cell.
  std::vector<int32_t> fixed_nodes_;  // The others that do.
  Bounds bounds_;
};

}  // namespace hetd::fem
