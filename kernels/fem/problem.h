// A scalar problem on a mesh, and what its coefficients tell of how to solve it.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/fem/coefficients.h"
#include "kernels/fem/mesh.h"

namespace hetd::fem {

struct Flux {
  Face face;
  double value;  // Inward.
};

struct Problem {
  const double* SetOf(int64_t cell) const {
    const Block& block = mesh.BlockOf(cell);
    return fem::SetOf(table, block.sets, cell - block.first, cell);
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
  // The last two are judged after any upwinding.
  kUnfitForCg = 1 << 5,     // C is unsymmetric, or the reaction is negative.
  kTooAnisotropic = 1 << 6  // Rounding loses a cell's weak ties among its strong ones.
};

struct Traits {
  bool HasAny(unsigned wanted) const { return (bits & wanted) != 0; }

  unsigned bits = 0;
  int64_t upwinded_cells = 0;  // Those whose Péclet number is above 1.
};

// Checks that every cell has finite coefficients, and finds their traits. It counts the cells that
// need upwinding only if `upwinds`.
absl::StatusOr<Traits> SurveyCoefficients(Team& team, const Problem& problem, bool is_f32,
                                          bool upwinds);

}  // namespace hetd::fem
