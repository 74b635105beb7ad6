// Moving a plain reference lattice to hetd and back.
#pragma once

#include <algorithm>
#include <cmath>

#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "hetd/lattice.h"
#include "tests/support/lattice_reference.h"

namespace hetd::test {

inline LatticeSpec SpecOf(const PlainLattice& plain, ElementType type) {
  return {.size = {plain.size.begin(), plain.size.begin() + plain.dimensions},
          .type = type,
          .tau = plain.tau,
          .collision = plain.is_trt ? Collision::kTrt : Collision::kBgk,
          .force = plain.force};
}

// With plain walls on the closed sides.
inline Geometry GeometryOf(const PlainLattice& plain) {
  Geometry geometry{.solid = plain.solid};
  for (int side = 0; side < 6; ++side) {
    if (plain.is_closed[side / 2]) geometry.sides[side] = 0;
  }
  return geometry;
}

// Calls visit(hetd's, the reference's) on each population of each fluid cell.
template <typename T>
void Pair(const Lattice& lattice, const View<T>& view, PlainLattice& plain, const auto& visit) {
  const LatticeLayout layout = lattice.layout();
  for (int64_t i = 0; i < plain.cells(); ++i) {
    const Cell cell = plain.CellAt(i);
    for (int k = 0; k < plain.directions() && plain.solid[i] == 0; ++k) {
      visit(view.data()[layout(cell, k)], plain.at(k, i));
    }
  }
}

// Whatever is not a fluid cell's population becomes NaN, which must not spread.
template <typename T>
absl::Status Upload(PlainLattice& plain, const Lattice& lattice) {
  HETD_ASSIGN_OR_RETURN(const View<T> view, lattice.populations().Overwrite<T>());
  std::ranges::fill(view.flat(), NAN);
  Pair(lattice, view, plain, [](T& ours, double theirs) { ours = theirs; });
  return absl::OkStatus();
}

// The largest difference, or NaN.
template <typename T>
absl::StatusOr<double> Distance(PlainLattice& plain, const Lattice& lattice) {
  HETD_ASSIGN_OR_RETURN(const View<const T> view, lattice.populations().Read<T>());
  double worst = 0;
  Pair(lattice, view, plain, [&](T ours, double theirs) {
    if (!std::isnan(worst) && !(std::abs(ours - theirs) <= worst)) worst = std::abs(ours - theirs);
  });
  return worst;
}

}  // namespace hetd::test
