// The geometry of one linear tetrahedron, prism or hexahedron.
//
// base/fem/ holds what concerns a single cell, face or array. The executor's parallel loops over a
// mesh call it, and so do the SDK's functions that change a caller's arrays without a job.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "base/vector3.h"

namespace hetd::fem {

using Point = space::Vector3;
using space::Cross, space::Dot, space::Minus;

// `points` has x, y and z of each node in turn.
inline Point PointOf(const double* points, int64_t node) {
  return {points[3 * node], points[3 * node + 1], points[3 * node + 2]};
}

// Nodes in order round the face, anticlockwise from outside. A triangle's last is −1.
using Face = std::array<int32_t, 4>;

inline absl::Span<const int32_t> CornersOf(const Face& face) {
  return {face.data(), face[3] < 0 ? 3U : 4U};
}

constexpr bool IsCellSize(int64_t nodes) { return nodes == 4 || nodes == 6 || nodes == 8; }

// The faces of a cell with so many nodes. They hold positions in the cell, not node numbers.
absl::Span<const Face> FacesOf(size_t nodes);

// A view of a cell whose nodes are in range. A collapsed cell lists a node more than once.
struct Cell {
  Point corner(size_t i) const { return PointOf(points, nodes[i]); }

  // Whether the nodes are in the mirror image of Gmsh's order.
  bool IsMirrored() const;
  // A point on the border counts as inside.
  bool Contains(const Point& point) const;

  const double* points;
  absl::Span<const int32_t> nodes;
};

// For messages: "cell 17" if the block has tags, and otherwise "cell 3 of block 0".
std::string CellName(int64_t block, int64_t index, absl::Span<const int64_t> tags);

}  // namespace hetd::fem
