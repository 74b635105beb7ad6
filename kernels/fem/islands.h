// A change of unknowns that takes the contrast out of a system.
//
// An island is a group of nodes that are tied far more strongly to each other than to anything
// else, such as copper in an insulator. Its level is set by the weak ties, which the diagonal's
// rounding loses. So one of its nodes, the base, keeps its value as its unknown, and the others
// take their difference from that one. The strong ties then drop out of the base's equation
// exactly. Islands may nest.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/csr.h"
#include "kernels/fem/precise_field.h"

namespace hetd::fem {

// A default one is empty, and changes nothing.
class Islands {
 public:
  // The pattern of `system` must be symmetric, and its values finite.
  static absl::StatusOr<Islands> Find(Team& team, const Equations& system);

  bool empty() const { return bases_.empty(); }

  // The matrix in the new unknowns, without `rhs` or `sums`. It is symmetric if the old one was.
  // Requires !empty().
  absl::StatusOr<Equations> Transform(Team& team, const Equations& system) const;
  // The right-hand side for that, in place.
  void TransformRhs(absl::Span<double> rhs) const;
  // Adds a solution in the new unknowns to u, in which unknown i is element `places[i]`.
  void AddTo(PreciseField& u, absl::Span<const int32_t> places, absl::Span<const double> x) const;

 private:
  // A node, its base, that one's base, and so on.
  using Chain = absl::InlinedVector<int32_t, 16>;
  class Row;

  Chain ChainOf(int32_t node) const;
  void AddEquation(const Equations& system, int32_t i, Row& row) const;

  std::vector<int32_t> bases_;    // The later node that each is measured from, or −1.
  std::vector<bool> is_extreme_;  // For each base, whether the contrast of its island is.
};

}  // namespace hetd::fem
