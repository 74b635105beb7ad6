// The rim of an opening, as seen in its own plane.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "client/flow/cells.h"

namespace hetd::flow {

using Segment = std::array<Vector3, 2>;

class Outline {
 public:
  using Point = std::array<double, 2>;

  // The segments form closed loops, in any order and direction. `normal` has length 1.
  Outline(const Vector3& origin, const Vector3& normal, absl::Span<const Segment> segments);

  // Along the normal.
  double HeightOf(const Vector3& place) const { return Dot(Minus(place, origin_), normal_); }
  Point Project(const Vector3& place) const;
  Vector3 PlaceOf(const Point& point) const;

  bool Contains(const Point& point) const;
  // The fraction of the way from one point to another at which it first meets the rim, if it does.
  std::optional<double> Meet(const Point& from, const Point& to) const;

  // The points inside, of a square grid that has about `count` across the rim. They are sorted, and
  // cell (i, j, 0) stands for the point `spacing` times (i, j).
  struct Samples {
    double spacing;
    std::vector<Cell> cells;
  };
  Samples Sample(int count) const;

 private:
  // Where the rim crosses the line of this first coordinate, in ascending order.
  std::vector<double> CrossingsAt(double first) const;

  Vector3 origin_, normal_;
  std::array<Vector3, 2> axes_;
  std::vector<std::array<Point, 2>> edges_;
  Bounds bounds_;
};

}  // namespace hetd::flow
