// A scalar problem on a mesh, and what its coefficients tell of how to solve it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/fem/coefficients.h"
#include "kernels/fem/mesh.h"

namespace hetd::fem {

// What flows in through a face is value + transfer × (ambient − u).
struct Flux {
  Cell FaceIn(const Mesh& mesh) const {
    return {mesh.points().data(), {nodes.data(), static_cast<size_t>(element->nodes)}, element};
  }

  const Element* element;
  std::array<int32_t, kMaxFaceNodes> nodes;
  double value;
  int64_t first_point;  // The number of quadrature points on the faces before it.
};

struct Problem {
  int64_t set_count() const { return std::ssize(table) / kCoefficients; }
  const double* SetOf(int64_t cell) const {
    return &table[mesh.SetOf(cell, set_count()) * kCoefficients];
  }
  // Writes the cell's coefficients to `c`, with SUPG's terms if `upwinds` and it needs them.
  void CoefficientsOf(int64_t cell, bool upwinds, double* c) const;
  bool IsFixed(int64_t node) const { return !std::isnan(fixed[node]); }

  const Mesh& mesh;
  // Sets of coefficients. They stay in the client's pages, so they may change after any check, and
  // no index may depend on them.
  absl::Span<const double> table;
  std::vector<double> fixed = {};  // For each node, its value or NaN.
  std::vector<Flux> fluxes = {};
  // At each quadrature point of the fluxes' faces. An empty one stands for zeros.
  std::vector<double> transfers = {}, ambients = {};
  std::vector<double> loads = {};        // For each node, what is added to f.
  std::vector<double> plane_table = {};  // What `table` views, once a plane mesh's is surveyed.
};

// What holds for at least one set of coefficients.
enum Trait : uint8_t {
  kConvection = 1 << 0,
  kAnyReaction = 1 << 1,
  kConservativeForm = 1 << 2,
  kOtherMaterial = 1 << 3,  // C differs from that of the first set.
  // It can carry a value upstream: by a reaction, as a solid that only conducts, or at the inlet of
  // convection's conservative form.
  kHoldsAgainstFlow = 1 << 4,
  kAnyTransfer = 1 << 5,  // Not of a set, but of a face.
  // The last two are judged after any upwinding.
  kUnfitForCg = 1 << 6,     // C is unsymmetric, or the reaction is negative.
  kTooAnisotropic = 1 << 7  // Rounding loses a cell's weak ties among its strong ones.
};

struct Traits {
  bool HasAny(unsigned wanted) const { return (bits & wanted) != 0; }
  // Otherwise every row of the cells' matrix sums to 0.
  bool has_row_sums() const { return HasAny(kAnyReaction | kConservativeForm); }
  // The ratio of the greatest diffusion to the least that is not 0.
  double contrast() const { return std::max(1.0, greatest_diffusion / least_diffusion); }

  unsigned bits = 0;
  int64_t upwinded_cells = 0;  // Those whose Péclet number is above 1.
  double least_diffusion = HUGE_VAL, greatest_diffusion = 0;
};

// Checks that every cell has finite coefficients, and finds their traits. It counts the cells that
// need upwinding only if `upwinds`. On a plane mesh, it first takes out all that concerns z.
absl::StatusOr<Traits> SurveyCoefficients(Team& team, Problem& problem, bool is_f32, bool upwinds);

}  // namespace hetd::fem
