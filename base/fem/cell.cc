#include "base/fem/cell.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace hetd::fem {
namespace {

// The reference cells here span 0 to 1 along each axis.
Point CentreOf(size_t nodes) {
  return nodes == 4   ? Point{0.25, 0.25, 0.25}
         : nodes == 6 ? Point{1. / 3, 1. / 3, 0.5}
                      : Point{0.5, 0.5, 0.5};
}

std::array<double, 8> Shapes(size_t nodes, const Point& at) {
  const auto [a, b, c] = at;
  if (nodes == 4) return {1 - a - b - c, a, b, c};
  const size_t half = nodes / 2;
  const auto base = nodes == 6 ? std::array<double, 4>{1 - a - b, a, b}
                               : std::array{(1 - a) * (1 - b), a * (1 - b), a * b, (1 - a) * b};
  std::array<double, 8> shapes = {};
  for (size_t i = 0; i < half; ++i) {
    shapes[i] = base[i] * (1 - c);
    shapes[half + i] = base[i] * c;
  }
  return shapes;
}

// Where a reference point lies relative to the cell's first node, and the three derivatives of
// that.
std::array<Point, 4> MapAt(const Cell& cell, const Point& at) {
  const size_t count = cell.nodes.size();
  std::array<Point, 4> map = {};
  std::array<Point, 8> edges;
  for (size_t i = 1; i < count; ++i) edges[i] = Minus(cell.corner(i), cell.corner(0));
  for (int k = 0; k < 4; ++k) {
    Point moved = at;
    if (k > 0) moved[k - 1] += 1;  // The map is linear along each axis.
    const std::array<double, 8> shapes = Shapes(count, moved);
    for (size_t i = 1; i < count; ++i) {
      for (int m = 0; m < 3; ++m) map[k][m] += shapes[i] * edges[i][m];
    }
    if (k > 0) map[k] = Minus(map[k], map[0]);
  }
  return map;
}

}  // namespace

absl::Span<const Face> FacesOf(size_t nodes) {
  static constexpr Face kTetrahedron[] = {
      {0, 2, 1, -1}, {0, 1, 3, -1}, {0, 3, 2, -1}, {1, 2, 3, -1}};
  static constexpr Face kPrism[] = {
      {0, 2, 1, -1}, {3, 4, 5, -1}, {0, 1, 4, 3}, {1, 2, 5, 4}, {2, 0, 3, 5}};
  static constexpr Face kHexahedron[] = {{0, 3, 2, 1}, {4, 5, 6, 7}, {0, 1, 5, 4},
                                         {1, 2, 6, 5}, {2, 3, 7, 6}, {3, 0, 4, 7}};
  return nodes == 4   ? absl::MakeConstSpan(kTetrahedron)
         : nodes == 6 ? absl::MakeConstSpan(kPrism)
                      : absl::MakeConstSpan(kHexahedron);
}

bool Cell::IsMirrored() const {
  if (nodes.size() == 4) {
    const auto edge = [&](int i) { return Minus(corner(i), corner(0)); };
    return Dot(edge(1), Cross(edge(2), edge(3))) < 0;
  }
  const auto [place, a, b, c] = MapAt(*this, CentreOf(nodes.size()));
  return Dot(a, Cross(b, c)) < 0;
}

// Inverts the map by Newton's method.
bool Cell::Contains(const Point& point) const {
  constexpr double kBorder = 1e-8;
  const Point goal = Minus(point, corner(0));
  Point at = CentreOf(nodes.size());
  for (int round = 0; round < 12; ++round) {
    const auto [place, a, b, c] = MapAt(*this, at);
    const Point miss = Minus(place, goal);
    const double volume = Dot(a, Cross(b, c));
    const Point step = {Dot(miss, Cross(b, c)) / volume, Dot(miss, Cross(c, a)) / volume,
                        Dot(miss, Cross(a, b)) / volume};
    at = Minus(at, step);
    if (nodes.size() == 4 || Dot(step, step) < kBorder * kBorder) {
      return std::ranges::min(Shapes(nodes.size(), at)) >= -kBorder;
    }
  }
  return false;
}

std::string CellName(int64_t block, int64_t index, absl::Span<const int64_t> tags) {
  return tags.empty() ? absl::StrFormat("cell %d of block %d", index, block)
                      : absl::StrFormat("cell %d", tags[index]);
}

}  // namespace hetd::fem
