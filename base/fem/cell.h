// The geometry of one cell or face of a mesh.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/types/span.h"
#include "base/fem/element.h"
#include "base/vector3.h"

namespace hetd::fem {

using space::Cross, space::Dot, space::Minus;

// `points` has x, y and z of each node in turn.
inline Point PointOf(const double* points, int64_t node) {
  return {points[3 * node], points[3 * node + 1], points[3 * node + 2]};
}

// The map from the reference cell, at one point. An element of fewer than three dimensions has the
// z axis for its missing tangents.
struct Mapping {
  // Of a cell. It is negative in a mirrored one.
  double Determinant() const { return Dot(tangents[0], Cross(tangents[1], tangents[2])); }
  // Of a face. Its length is the ratio of the areas.
  Point Normal() const { return Cross(tangents[0], tangents[1]); }
  // Of a cell: the gradient in space of each reference coordinate.
  std::array<Point, 3> Inverse() const {
    const auto& [a, b, c] = tangents;
    const Point normal = Cross(b, c);
    const auto scaled = [scale = 1 / Dot(a, normal)](const Point& row) {
      return Point{row[0] * scale, row[1] * scale, row[2] * scale};
    };
    return {scaled(normal), scaled(Cross(c, a)), scaled(Cross(a, b))};
  }

  Point offset;  // From the first node.
  std::array<Point, 3> tangents;
};

// The gradient in space of one of Shapes, given Mapping::Inverse.
inline Point GradientOf(const std::array<double, 4>& shape, const std::array<Point, 3>& inverse) {
  Point gradient = {};
  for (int a = 0; a < 3; ++a) {
    for (int m = 0; m < 3; ++m) gradient[m] += shape[a + 1] * inverse[a][m];
  }
  return gradient;
}

// A view of a cell or face whose nodes are in range. A collapsed one lists a node more than once.
struct Cell {
  struct Location {
    Point at;        // In the reference cell.
    double outside;  // By what fraction of the cell. It is negative inside.
  };

  Point point(size_t i) const { return PointOf(points, nodes[i]); }
  // The same without any curvature.
  Cell Straightened() const { return {points, nodes.first(element->corners), element->linear}; }

  Mapping MapAt(const Shapes& shapes) const;
  // Most cells are linear tetrahedra, whose map is their edges. This is it at the first node.
  bool is_tetrahedron() const { return nodes.size() == 4 && element->dimension == 3; }
  Mapping TetrahedronMap() const {
    const Point first = point(0);
    return {{}, {Minus(point(1), first), Minus(point(2), first), Minus(point(3), first)}};
  }
  // Whether the nodes are in the mirror image of Gmsh's order.
  bool IsMirrored() const {
    return (is_tetrahedron() ? TetrahedronMap() : MapAt(element->at_centre)).Determinant() < 0;
  }
  // Inverts the map. It may find nothing for a point that is far outside.
  std::optional<Location> Locate(const Point& place) const;
  // A point on the border counts as inside.
  bool Contains(const Point& place) const;

  const double* points;
  absl::Span<const int32_t> nodes;
  const Element* element;
};

// For messages: "cell 17" if the block has tags, and otherwise "cell 3 of block 0".
std::string CellName(int64_t block, int64_t index, absl::Span<const int64_t> tags);

}  // namespace hetd::fem
