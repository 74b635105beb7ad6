#include "base/fem/cell.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

namespace hetd::fem {
namespace {

constexpr double kBorder = 1e-8;

}  // namespace

Mapping Cell::MapAt(const Shapes& shapes) const {
  const Point first = point(0);
  Point offset = {}, a = {}, b = {}, c = {};
  for (size_t i = 1; i < nodes.size(); ++i) {
    const Point edge = Minus(point(i), first);
    // Written out, so that the sums stay in registers.
    const auto add = [&](double factor, Point& sum) {
      sum = {sum[0] + factor * edge[0], sum[1] + factor * edge[1], sum[2] + factor * edge[2]};
    };
    add(shapes[i][0], offset);
    add(shapes[i][1], a);
    add(shapes[i][2], b);
    add(shapes[i][3], c);
  }
  constexpr Point kUp = {0, 0, 1};
  return {offset, {a, element->dimension < 2 ? kUp : b, element->dimension < 3 ? kUp : c}};
}

// By Newton's method.
std::optional<Cell::Location> Cell::Locate(const Point& place) const {
  const Point goal = Minus(place, point(0));
  if (is_tetrahedron()) {
    const auto [a, b, c] = TetrahedronMap().Inverse();
    const Point at = {Dot(goal, a), Dot(goal, b), Dot(goal, c)};
    if (!std::isfinite(Dot(at, at))) return std::nullopt;
    return Location{at, -std::min({at[0], at[1], at[2], 1 - at[0] - at[1] - at[2]})};
  }
  Point at = element->centre;
  for (int round = 0; round < 16; ++round) {
    const Mapping map = round == 0 ? MapAt(element->at_centre) : MapAt(element->ShapesAt(at));
    const std::array<Point, 3> inverse = map.Inverse();
    Point step = {};
    for (int a = 0; a < element->dimension; ++a) step[a] = Dot(Minus(map.offset, goal), inverse[a]);
    at = Minus(at, step);
    if (!element->is_affine() && !(Dot(step, step) < kBorder * kBorder)) continue;
    if (!std::isfinite(Dot(at, at))) break;
    const Shapes linear = element->linear->ShapesAt(at);
    double least = linear[0][0];
    for (int i = 1; i < element->corners; ++i) least = std::min(least, linear[i][0]);
    return Location{at, -least};
  }
  return std::nullopt;
}

bool Cell::Contains(const Point& place) const {
  const std::optional<Location> location = Locate(place);
  return location && location->outside <= kBorder;
}

std::string CellName(int64_t block, int64_t index, absl::Span<const int64_t> tags) {
  return tags.empty() ? absl::StrFormat("cell %d of block %d", index, block)
                      : absl::StrFormat("cell %d", tags[index]);
}

}  // namespace hetd::fem
