#include "client/flow/wall_shear.h"

#include <algorithm>
#include <limits>
#include <optional>

namespace hetd::flow {

std::vector<WallPoint> FindWall(const Mask& mask, const Geometry& geometry, const Voxels& voxels) {
  std::vector<WallPoint> wall;
  mask.ForEach([&](const Cell& cell) {
    if (!mask.IsFluid(cell)) return;
    // A link through an opening may hit a cap, and is then given no distance or another.
    std::optional<WallPoint> nearest;
    double least = std::numeric_limits<double>::infinity();
    for (const Cell& step : LatticeDirections(3)) {
      if (mask.IsOpen(cell, step)) continue;
      Crossing crossing{cell, step, /*side=*/-1, /*surface=*/0, /*distance=*/-1};
      geometry.refine(crossing);
      const std::optional<Voxels::Hit> hit = voxels.Cast(cell, step);
      if (!hit || hit->distance != crossing.distance) continue;
      const double reach = hit->distance * std::sqrt(Dot(step, step));
      if (reach >= least) continue;
      least = reach;
      const double gap = -hit->distance * Dot(hit->normal, step);
      nearest = {cell, Moved(CentreOf(cell), hit->normal, -gap), hit->normal};
    }
    if (nearest) wall.push_back(*nearest);
  });
  return wall;
}

namespace {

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

Vector3 ShearRate(const WallPoint& point, const Mask& mask, const FlowField& field) {
  Vector3 slope = point.slope.empty() ? SlopeOfParabola(point, mask, field) : Vector3();
  for (const auto& [offset, factor] : point.slope) {
    slope = Moved(slope, field(Moved(point.cell, offset, 1)).velocity, factor);
  }
  return Moved(slope, point.normal, -Dot(slope, point.normal));
}

}  // namespace hetd::flow
