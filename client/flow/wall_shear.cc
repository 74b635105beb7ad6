#include "client/flow/wall_shear.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "client/flow/wall_fit.h"

namespace hetd::flow {

namespace {

// The parabola needs fluid all round its points. On a side of the box it takes the nearest cells.
void KeepClearOfOpenings(const std::vector<Opening>& openings, WallPoint& point) {
  constexpr double kClearance = 2;
  for (const Opening& opening : openings) {
    if (opening.is_on_side()) continue;
    const double height = opening.outline->HeightOf(point.place);
    const Vector3 offset = Minus(point.place, opening.centre);
    if (std::abs(height) > kClearance || Dot(offset, offset) > opening.area) continue;
    const Vector3 along = Moved(opening.normal, point.normal, -Dot(opening.normal, point.normal));
    point.place = Moved(point.place, along, kClearance - height);
  }
}

// Fits u = a h + b h² through two points along the normal. The nearer is far enough from the wall
// for all the cells round it to be fluid. h² is interpolated as u is, so their errors cancel.
Vector3 SlopeOfParabola(const WallPoint& point, const Mask& mask, const FlowField& field) {
  constexpr double kHeights[] = {1.75, 3.5};
  Vector3 u[2] = {};
  double squares[2] = {};
  for (int i = 0; i < 2; ++i) {
    ForEachNeighbour(Moved(point.place, point.normal, kHeights[i]), [&](Cell cell, double weight) {
      squares[i] +=
          weight * std::pow(Dot(Moved(CentreOf(cell), point.place, -1.0), point.normal), 2);
      for (int axis = 0; axis < 3; ++axis) {
        cell[axis] = std::clamp<int64_t>(cell[axis], 0, mask.extent[axis] - 1);
      }
      u[i] = Moved(u[i], field(cell).velocity, weight);
    });
  }
  return Scaled(Moved(Scaled(u[0], squares[1]), u[1], -squares[0]),
                1 / (kHeights[0] * squares[1] - kHeights[1] * squares[0]));
}

}  // namespace

std::vector<WallPoint> FindWall(const Mask& mask, const Router& router, bool has_thin_layer) {
  std::vector<WallPoint> wall;
  mask.fluid->ForEach([&](const Cell& cell) {
    std::optional<WallPoint> nearest;
    double least = std::numeric_limits<double>::infinity();
    for (const Cell& step : LatticeDirections(3).subspan(1)) {
      if (mask.IsOpen(cell, step)) continue;
      Crossing crossing{cell, step};
      const std::optional<Voxels::Hit> hit = router.Route(crossing);
      if (!hit) continue;
      const double reach = hit->distance * std::sqrt(Dot(step, step));
      if (reach >= least) continue;
      least = reach;
      const double gap = -hit->distance * Dot(hit->normal, step);
      nearest = {cell, Moved(CentreOf(cell), hit->normal, -gap), hit->normal};
    }
    if (!nearest) return;
    if (has_thin_layer) nearest->slope = FitSlope(*nearest, mask);
    if (nearest->slope.empty()) KeepClearOfOpenings(router.openings(), *nearest);
    wall.push_back(*std::move(nearest));
  });
  wall.shrink_to_fit();
  return wall;
}

Vector3 ShearRate(const WallPoint& point, const Mask& mask, const FlowField& field) {
  Vector3 slope = point.slope.empty() ? SlopeOfParabola(point, mask, field) : Vector3();
  for (const WallPoint::Term& term : point.slope) {
    slope = Moved(slope, field(Moved(point.cell, term.offset(), 1)).velocity,
                  term.factor * WallPoint::Term::kUnit);
  }
  return Moved(slope, point.normal, -Dot(slope, point.normal));
}

}  // namespace hetd::flow
