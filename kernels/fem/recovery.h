// Continuous fields, such as a flux or a stress, from the gradients of a solution.
//
// Each cell samples the quantity at its quadrature points, where the gradient is most accurate and
// always exists, and fits its linear element to the samples. A node takes the mean of the fits of
// the cells round it. The quantity jumps where materials meet, so each of them has a mean of its
// own.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kernels/fem/mesh.h"
#include "scheduler/memory/tile.h"

namespace hetd::fem {

// For each node of a cell after the first, by how much each component of a solution exceeds that at
// the first. A common level then costs no digits.
using Rises = std::array<Point, kMaxNodes>;

// Of each of the `components`. `inverse` is that of the cell's map at the same point as `shapes`.
std::array<Point, 3> GradientsOf(const Cell& cell, const Rises& rises, int components,
                                 const Shapes& shapes, const std::array<Point, 3>& inverse);

// Its function is called from many threads.
struct Field {
  int components;  // Up to 3.
  absl::FunctionRef<void(const Cell&, Rises&)> rises_of;
};

// Its functions are called from many threads.
struct Law {
  // Writes a cell's quantity, given the gradient of each component of the solution.
  absl::FunctionRef<void(int64_t cell, const Point* gradients, double* quantity)> apply;
  absl::FunctionRef<bool(int64_t cell, int64_t other)> have_one_material;
  absl::FunctionRef<double(const double* quantity)> magnitude;
  bool is_uniform = false;  // If so, all cells have one material.
};

// Compact tiles, with the quantity's 3 or 6 components in each column of f64.
struct Recovered {
  // Each node gets the greatest of its materials' means, or 0 if it lies on no cell.
  scheduler::Tile at_nodes;
  // Each column of `sides` is a node and the caller's number for one of its cells, and gets the
  // mean of that material.
  std::optional<scheduler::Tile> sides, at_sides;
};

absl::Status Recover(Team& team, const Mesh& mesh, const Field& u, const Law& law,
                     const Recovered& out);

}  // namespace hetd::fem
