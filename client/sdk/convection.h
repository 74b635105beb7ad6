// Streamline upwinding for one cell. Stabilise, in hetd/fem.h, applies it to a mesh.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "client/sdk/cell_geometry.h"
#include "hetd/fem.h"

namespace hetd::internal {

// Places among a cell's coefficients.
inline constexpr int kReaction = 0, kSource = 16;
constexpr int DiffusionAt(int a, int b) { return 4 * (a + 1) + b + 1; }

// The first column of C is convection too, in the form −∇·(w u).
inline bool HasConservativeForm(const double* c) { return c[4] != 0 || c[8] != 0 || c[12] != 0; }
inline Point VelocityOf(const double* c) { return {c[1] - c[4], c[2] - c[8], c[3] - c[12]}; }

// Calls visit(cell, its coefficients). They have passed CheckCoefficients.
void ForEachCellWith(const Mesh& mesh, absl::Span<const double> coefficients, const auto& visit) {
  int64_t place = 0;
  ForEachCell(mesh, [&](CellRef cell) {
    const absl::Span<const int32_t> sets = mesh.blocks[cell.block].sets;
    const int64_t set = !sets.empty()                         ? sets[cell.index]
                        : coefficients.size() > kCoefficients ? place
                                                              : 0;
    visit(cell, &coefficients[set * kCoefficients]);
    ++place;
  });
}

// A cell as the flow through it meets it. Without a flow, all is 0.
struct Streamline {
  static Streamline Of(const Mesh& mesh, absl::Span<const int32_t> nodes, const double* c);

  double speed = 0;
  double length = 0;     // Of the cell, along the flow.
  Point flux = {};       // The diffusion times the flow's direction.
  double diffusion = 0;  // Along the flow.
};

// Adds SUPG's terms for the cell that has the coefficients `c` to `sum`, if it needs any.
void AddUpwinding(const Mesh& mesh, absl::Span<const int32_t> nodes, const double* c, double* sum);

}  // namespace hetd::internal
