#include "base/fem/conditions.h"

#include <array>
#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/disjoint_sets.h"
#include "base/fem/cell.h"

namespace hetd::fem {

absl::Status CheckFace(const double* points, const Pattern& pattern,
                       absl::Span<const int32_t> nodes) {
  const auto refuse = [&](const std::string& cause) {
    return absl::InvalidArgumentError(absl::StrFormat("the face with a flux on the nodes %s %s",
                                                      absl::StrJoin(nodes, ", "), cause));
  };
  for (const int32_t node : nodes) {
    if (pattern.IsUnused(node))
      return refuse(absl::StrFormat("has node %d, which lies on no cell", node));
  }
  for (const int32_t node : nodes) {
    for (const int32_t other : nodes) {
      if (!std::ranges::binary_search(pattern.row(node), other))
        return refuse("is no face of a cell");
    }
  }
  // One of a quadrangle's diagonals cuts it into halves that face the same way, unless it is
  // crossed.
  const auto is_folded_along = [&](int first) {
    const auto edge = [&](int i) {
      return Minus(PointOf(points, nodes[(first + i) % 4]), PointOf(points, nodes[first]));
    };
    return Dot(Cross(edge(1), edge(2)), Cross(edge(2), edge(3))) < 0;
  };
  return nodes.size() == 4 && is_folded_along(0) && is_folded_along(1)
             ? refuse("does not have them in order round it")
             : absl::OkStatus();
}

// By 2 x 2 Gauss points. A triangle is a quadrangle with its last node twice.
void AddFaceLoad(const double* points, absl::Span<const int32_t> nodes, double flux,
                 absl::Span<double> rhs) {
  constexpr int kAlongS[] = {-1, 1, 1, -1}, kAlongT[] = {-1, -1, 1, 1};
  const std::array corners = {nodes[0], nodes[1], nodes[2], nodes.back()};
  std::array<double, 4> weights = {};
  for (int q = 0; q < 4; ++q) {
    const double s = kAlongS[q] / std::numbers::sqrt3, t = kAlongT[q] / std::numbers::sqrt3;
    Point a = {}, b = {};
    for (int i = 0; i < 4; ++i) {
      const Point x = Minus(PointOf(points, corners[i]), PointOf(points, corners[0]));
      for (int m = 0; m < 3; ++m) {
        a[m] += x[m] * kAlongS[i] * (1 + kAlongT[i] * t) / 4;
        b[m] += x[m] * kAlongT[i] * (1 + kAlongS[i] * s) / 4;
      }
    }
    const Point normal = Cross(a, b);
    const double area = std::hypot(normal[0], normal[1], normal[2]);
    for (int i = 0; i < 4; ++i)
      weights[i] += area * (1 + kAlongS[i] * s) * (1 + kAlongT[i] * t) / 4;
  }
  for (int i = 0; i < 4; ++i) rhs[corners[i]] += flux * weights[i];
}

absl::Status CheckGlued(const std::string& place) {
  if (place.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the mesh is not glued: " + place +
      ". Join the solids before meshing (in Gmsh, by Coherence or BooleanFragments), or if that is "
      "meant, ask for separate bodies");
}

absl::Status CheckEveryPartHeld(const Pattern& pattern, absl::FunctionRef<bool(int32_t)> is_held,
                                absl::FunctionRef<std::string(int32_t)> name_of) {
  const auto ground = static_cast<int32_t>(pattern.rows());
  DisjointSets parts(ground + int64_t{1});
  for (int32_t row = 0; row < ground; ++row) {
    if (pattern.IsUnused(row) || is_held(row)) parts.Join(row, ground);
    const int32_t root = parts.Find(row);
    for (const int32_t column : pattern.row(row)) parts.Join(column, root);
  }
  for (int32_t row = 0; row < ground; ++row) {
    if (parts.Find(row) == parts.Find(ground)) continue;
    return absl::InvalidArgumentError("the connected part with " + name_of(row) +
                                      " has no reaction, so it needs a fixed value");
  }
  return absl::OkStatus();
}

}  // namespace hetd::fem
