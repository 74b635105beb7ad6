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
          .collision = plain.is_cumulant ? Collision::kCumulant
                       : plain.is_trt    ? Collision::kTrt
                                         : Collision::kBgk,
          .force = plain.force};
}

// With plain walls on the closed sides.
inline Geometry GeometryOf(const PlainLattice& plain) {
  Geometry geometry{.solid = plain.solid};
  for (int side = 0; side < 6; ++side) {
    if (plain.is_closed[side / 2])
      geometry.sides[side] = plain.is_slip[side] ? geometry.Add({Surface::Kind::kSlip}) : 0;
  }
  return geometry;
}

// Calls visit(hetd's, the reference's, what hetd's lacks) on each population of each fluid cell.
template <typename T>
void Pair(const Lattice& lattice, const View<T>& view, PlainLattice& plain, const auto& visit) {
  for (int64_t i = 0; i < plain.cells(); ++i) {
    const Cell cell = plain.CellAt(i);
    for (int k = 0; k < plain.directions() && plain.solid[i] == 0; ++k) {
      visit(view.data()[lattice.StoredAt(cell, k)], plain.at(k, i),
            lattice.datum() * LatticeWeight(plain.dimensions, k));
    }
  }
}

// A full box's whole populations. Only a sparse lattice in f32 keeps a datum.
inline const Buffer& PopulationsOf(const Lattice& lattice) {
  return lattice.spec().storage == Storage::kBox ? lattice.populations() : lattice.stored();
}

// Whatever is not a fluid cell's population becomes NaN, which must not spread.
template <typename T>
absl::Status Upload(PlainLattice& plain, const Lattice& lattice) {
  HETD_ASSIGN_OR_RETURN(const View<T> view, PopulationsOf(lattice).Overwrite<T>());
  std::ranges::fill(view.flat(), NAN);
  Pair(lattice, view, plain, [](T& ours, double theirs, double rest) { ours = theirs - rest; });
  return absl::OkStatus();
}

// The largest difference, or NaN.
template <typename T>
absl::StatusOr<double> Distance(PlainLattice& plain, const Lattice& lattice) {
  HETD_ASSIGN_OR_RETURN(const View<const T> view, PopulationsOf(lattice).Read<T>());
  double worst = 0;
  Pair(lattice, view, plain, [&](T ours, double theirs, double rest) {
    const double error = std::abs(ours + rest - theirs);
    if (!std::isnan(worst) && !(error <= worst)) worst = error;
  });
  return worst;
}

}  // namespace hetd::test
