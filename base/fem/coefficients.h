// A cell's 20 coefficients, and the streamline upwinding (SUPG) that can be added to them.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "base/fem/cell.h"

namespace hetd::fem {

// C, which is 4 x 4, by rows; and then d.
inline constexpr int kCoefficients = 20;

// Positions among them.
inline constexpr int kReaction = 0, kSource = 16;
constexpr int DiffusionAt(int a, int b) { return 4 * (a + 1) + b + 1; }

// The first column of C is convection too, in the form −∇·(w u).
inline bool HasConservativeForm(const double* c) { return c[4] != 0 || c[8] != 0 || c[12] != 0; }
inline Point VelocityOf(const double* c) { return {c[1] - c[4], c[2] - c[8], c[3] - c[12]}; }

// Which of `count` sets a block's cell `index` takes, which is the mesh's cell `number`. A block
// without `sets` takes the only set, or else there is one for each cell of the mesh.
inline int64_t SetNumber(int64_t count, absl::Span<const int32_t> sets, int64_t index,
                         int64_t number) {
  return !sets.empty() ? sets[index] : count > 1 ? number : 0;
}

// A cell, measured along the flow through it. Without a flow, every member is 0.
struct Streamline {
  static Streamline Of(const Cell& cell, const double* c);

  double speed = 0;
  double length = 0;     // Between the cell's nodes, along the flow.
  Point flux = {};       // The diffusion times the flow's direction.
  double diffusion = 0;  // Along the flow.
};

// Whether the Péclet number of a cell with the coefficients `c` is above 1.
bool NeedsUpwinding(const Cell& cell, const double* c);

// If so, the test function φ becomes φ + shift · ∇φ. Otherwise this is 0.
Point UpwindShift(const Cell& cell, const double* c);

// If so, adds SUPG's terms for that cell to the coefficients `sum`, and returns true.
bool AddUpwinding(const Cell& cell, const double* c, double* sum);

}  // namespace hetd::fem
