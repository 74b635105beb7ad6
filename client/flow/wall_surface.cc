#include "client/flow/wall_surface.h"

#include <algorithm>
#include <cmath>

namespace hetd::flow {
namespace {

CellSet CellsOf(const Cell& extent, absl::Span<const WallPoint> wall) {
  std::vector<lbm::RunRecord> runs(wall.size());
  std::ranges::transform(wall, runs.begin(), [](const WallPoint& point) {
    const auto [x, y, z] = point.cell;
    return lbm::RunRecord{static_cast<int32_t>(z), static_cast<int32_t>(y), static_cast<int32_t>(x),
                          1};
  });
  return CellSet::Create(extent, lbm::Axes(), runs).value();  // They are some of the fluid's.
}

}  // namespace

WallSurface WallSurface::Of(absl::Span<const formats::Triangle> given, const ClosedMesh& mesh,
                            const Grid& grid, const Router& router) {
  WallSurface surface;
  std::vector<int32_t> numbers(mesh.points.size(), -1);
  for (int triangle = 0; triangle < mesh.first_cap; ++triangle) {
    if (router.IsCap(triangle)) continue;
    std::array<int32_t, 3>& corners = surface.triangles.emplace_back();
    for (int i = 0; i < 3; ++i) {
      int32_t& number = numbers[mesh.triangles[triangle][i]];
      if (number < 0) {
        number = static_cast<int32_t>(surface.points.size());
        surface.points.push_back(grid.ToLattice(given[triangle][i]));
      }
      corners[i] = number;
    }
  }
  return surface;
}

WallInterpolator::WallInterpolator(const Cell& extent, absl::Span<const WallPoint> wall)
    : wall_(wall), cells_(CellsOf(extent, wall)) {}

// A cell counts the more, the nearer it is along the wall. One whose own piece of wall lies
// elsewhere, as across a thin one, hardly counts.
WallInterpolator::Terms WallInterpolator::At(const Vector3& place) const {
  constexpr double kReach = 1.5, kLeastWeight = 1e-4, kOffWall = 0.1;
  Terms terms;
  double total = 0;
  ForEachAround(CellAround(place), [&](const Cell& cell) {
    const int64_t index = cells_.IndexOf(cell);
    if (index == CellSet::kAbsent) return;
    const WallPoint& point = wall_[index];
    const Vector3 offset = Minus(CentreOf(cell), place);
    const double aside = Dot(offset, offset) - std::pow(Dot(offset, point.normal), 2);
    const double off_wall = Dot(Minus(point.place, place), point.normal) / kOffWall;
    const double nearness = std::max(1 - aside / (kReach * kReach), 0.0);
    terms.push_back({index, (nearness * nearness + kLeastWeight) / (1 + off_wall * off_wall)});
    total += terms.back().weight;
  });
  for (Term& term : terms) term.weight /= total;
  return terms;
}

}  // namespace hetd::flow
