#include "client/flow/voxels.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "hetd/lattice.h"

namespace hetd::flow {
namespace {

using Flat = std::array<int64_t, 2>;
constexpr int64_t kUnit = ClosedMesh::kUnit;

// Of a line that passes through the lattice.
std::array<int32_t, 2> Narrow(const Flat& line) {
  return {static_cast<int32_t>(line[0]), static_cast<int32_t>(line[1])};
}

// Twice the signed area of a triangle, exactly.
__int128 Area(const Flat& a, const Flat& b, const Flat& c) {
  return static_cast<__int128>(b[0] - a[0]) * (c[1] - a[1]) -
         static_cast<__int128>(b[1] - a[1]) * (c[0] - a[0]);
}

// The side of the edge that a point with that area lies on. One on the edge counts as moved by
// (−ε, ε²), so a line through an edge or a vertex pierces a watertight surface just once.
int SideOf(__int128 area, const Flat& a, const Flat& b) {
  if (area != 0) return area > 0 ? 1 : -1;
  return std::pair(b[1], b[0]) > std::pair(a[1], a[0]) ? 1 : -1;
}

// Bounds on the second coordinate of the lines with the first coordinate `u` that pierce a
// triangle. A long oblique one covers little of its own bounds.
Flat SpanAt(const Flat (&corners)[3], int64_t u) {
  double low = 0x1p40, high = -0x1p40;
  for (int i = 0; i < 3; ++i) {
    const Flat &a = corners[i], &b = corners[(i + 1) % 3];
    if (a[0] == b[0] || u * kUnit < std::min(a[0], b[0]) || u * kUnit > std::max(a[0], b[0]))
      continue;
    const double part = static_cast<double>(u * kUnit - a[0]) / static_cast<double>(b[0] - a[0]);
    const double v = std::lerp(a[1], b[1], part) / kUnit;
    low = std::min(low, v);
    high = std::max(high, v);
  }
  return {static_cast<int64_t>(low) - 1, static_cast<int64_t>(high) + 1};
}

}  // namespace

Flat Voxels::LineFamily::LineOf(const Cell& point) const {
  const Cell foot = Moved(point, direction, -point[axis]);
  return {foot[(axis + 1) % 3], foot[(axis + 2) % 3]};
}

Cell Voxels::LineFamily::FootOf(const std::array<int32_t, 2>& line) const {
  Cell foot = {};
  foot[(axis + 1) % 3] = line[0];
  foot[(axis + 2) % 3] = line[1];
  return foot;
}

Voxels::Voxels(ClosedMesh mesh, const Cell& extent, int dimensions)
    : mesh_(std::move(mesh)), block_{extent} {
  const absl::Span<const Cell> directions = LatticeDirections(std::max(dimensions, 2));
  for (size_t k = 1; k < (dimensions == 1 ? 2 : directions.size()); k += 2) {
    const Cell& direction = directions[k];
    const auto axis = static_cast<int>(std::ranges::find(direction, 1) - direction.begin());
    LineFamily& family = families_.emplace_back(LineFamily{direction, axis});
    for (int i = 0; i < std::ssize(mesh_.triangles); ++i) Intersect(i, family);
    std::sort(family.intersections.begin(), family.intersections.end());
    family.intersections.shrink_to_fit();
  }
}

void Voxels::Intersect(int triangle, LineFamily& family) const {
  Flat corners[3];
  double heights[3];
  for (int i = 0; i < 3; ++i) {
    const ClosedMesh::Point& point = mesh_.points[mesh_.triangles[triangle][i]];
    corners[i] = family.LineOf(point);
    heights[i] = static_cast<double>(point[family.axis]) / kUnit;
  }
  const __int128 whole = Area(corners[0], corners[1], corners[2]);
  if (whole == 0) return;
  const int sense = whole > 0 ? 1 : -1;

  // The lines that pass both the triangle's bounds and some cell.
  Flat first, last;
  for (int i = 0; i < 2; ++i) {
    const int axis = (family.axis + 1 + i) % 3;
    const int64_t shear = -family.direction[axis] * (block_.extent[family.axis] - 1);
    const auto [low, high] = std::minmax({corners[0][i], corners[1][i], corners[2][i]});
    first[i] = std::max(low / kUnit, std::min<int64_t>(shear, 0));
    last[i] = std::min(high / kUnit, block_.extent[axis] - 1 + std::max<int64_t>(shear, 0));
  }
  for (int64_t u = first[0]; u <= last[0]; ++u) {
    const auto [low, high] = SpanAt(corners, u);
    for (int64_t v = std::max(first[1], low); v <= std::min(last[1], high); ++v) {
      double rise = 0;
      int i = 0;
      for (; i < 3; ++i) {
        const Flat &a = corners[(i + 1) % 3], &b = corners[(i + 2) % 3];
        const __int128 part = Area(a, b, {u * kUnit, v * kUnit});
        if (SideOf(part, a, b) != sense) break;
        rise += static_cast<double>(part) * (heights[i] - heights[0]);
      }
      if (i < 3) continue;
      family.intersections.push_back(
          {Narrow({u, v}), heights[0] + rise / static_cast<double>(whole), triangle, sense});
    }
  }
}

std::vector<lbm::RunRecord> Voxels::Inside() const {
  std::vector<lbm::RunRecord> inside;
  const std::vector<Intersection>& intersections = families_[0].intersections;
  const auto column = [&](const Intersection& intersection) {
    return static_cast<int32_t>(
        std::clamp<double>(std::ceil(intersection.at), 0, block_.extent[0]));
  };
  int winding = 0;
  for (size_t i = 0; i + 1 < intersections.size(); ++i) {
    winding = mesh_.is_oriented ? winding + intersections[i].sense : 1 - winding;
    if (intersections[i + 1].line != intersections[i].line) winding = 0;
    const int32_t first = column(intersections[i]), end = column(intersections[i + 1]);
    const auto [y, z] = intersections[i].line;
    if (winding != 0 && first < end) inside.push_back({z, y, first, end - first});
  }
  std::sort(inside.begin(), inside.end());
  return inside;
}

std::optional<Voxels::Hit> Voxels::Cast(const Cell& cell, const Cell& step) const {
  constexpr double kRounding = 1e-9;
  const LineFamily& family = *std::ranges::find_if(families_, [&](const LineFamily& other) {
    return other.direction == step || other.direction == Moved(Cell(), step, -1);
  });
  const auto from = static_cast<double>(cell[family.axis]);
  const auto to = static_cast<double>(cell[family.axis] + step[family.axis]);
  const auto find = [&](double at) {
    return std::lower_bound(family.intersections.begin(), family.intersections.end(),
                            Intersection{Narrow(family.LineOf(cell)), at});
  };
  const auto first = find(std::min(from, to) - kRounding),
             end = find(std::max(from, to) + kRounding);
  if (first == end) return std::nullopt;

  const Intersection& nearest = from < to ? *first : *(end - 1);
  const Vector3 normal = mesh_.NormalOf(nearest.triangle);
  return Hit{std::min(std::abs(nearest.at - from), 1.0),
             Scaled(normal, Dot(normal, step) < 0 ? 1 : -1), nearest.triangle};
}

}  // namespace hetd::flow
