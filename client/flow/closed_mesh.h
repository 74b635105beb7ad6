// A soup of triangles, made watertight on a grid of fixed-point coordinates.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/flow/cells.h"
#include "hetd/formats/stl.h"
#include "hetd/geometry.h"

namespace hetd::flow {

Bounds BoundsOf(absl::Span<const formats::Triangle> triangles);

// A lattice's place among a surface's coordinates.
struct Grid {
  // With its middle at that of `bounds`.
  static Grid Centred(const Bounds& bounds, double spacing, const Cell& extent);

  // Between the surface's coordinates and lattice units.
  Vector3 ToLattice(const Vector3& place) const {
    return Scaled(Minus(place, corner), 1 / spacing);
  }
  Vector3 FromLattice(const Vector3& place) const { return Moved(corner, place, spacing); }

  Vector3 corner = {};
  double spacing = 1;
  Cell extent = {};
};

struct ClosedMesh {
  // The centre of cell (i, j, k) lies at kUnit times (i, j, k).
  static constexpr int64_t kUnit = 4096;
  using Point = std::array<int64_t, 3>;

  // Joins the vertices that round to one point, and caps each hole with a fan. With `keeps_sheets`,
  // a curved sheet is closed by its own reverse instead, and so encloses nothing.
  static absl::StatusOr<ClosedMesh> Create(absl::Span<const formats::Triangle> triangles,
                                           const Grid& grid, bool keeps_sheets = false);

  int BodyOf(int triangle) const { return bodies[triangles[triangle][0]]; }
  // In lattice units.
  Vector3 PlaceOf(int point) const { return Moved(CentreOf({}), points[point], 1.0 / kUnit); }
  std::array<Vector3, 3> CornersOf(int triangle) const {
    const auto [a, b, c] = triangles[triangle];
    return {PlaceOf(a), PlaceOf(b), PlaceOf(c)};
  }
  Vector3 AreaOf(int triangle) const;    // Along its normal.
  Vector3 NormalOf(int triangle) const;  // Of length 1.

  struct Hole {
    Vector3 centre;  // In lattice units.
    double radius;
    int first_triangle, end_triangle;  // Of its cap.
  };

  std::vector<Point> points;
  std::vector<std::array<int, 3>> triangles;
  int first_cap = 0;  // The triangles from this one on close the holes.
  std::vector<Hole> holes;
  std::vector<int> bodies;  // By point. Triangles that share a point are of one body.
  int body_count = 0;
  // Whether all neighbours turn the same way, so that a winding number means something.
  bool is_oriented = true;
};

}  // namespace hetd::flow
