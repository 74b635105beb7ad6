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
      if (mask.IsFluid(Moved(cell, step, 1))) continue;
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

// Fits u = a h + b h² through two points along the normal. The nearer is far enough from the wall
// for all the cells round it to be fluid.
Vector3 ShearRate(const WallPoint& point, const Mask& mask, const FlowField& field) {
  constexpr double kNear = 1.75, kFar = 3;
  Vector3 slope = {};
  for (const auto& [own, other] : {std::pair(kNear, kFar), std::pair(kFar, kNear)}) {
    const double share = other / (own * (other - own));
    ForEachNeighbour(Moved(point.place, point.normal, own), [&](Cell cell, double weight) {
      for (int axis = 0; axis < 3; ++axis) {
        cell[axis] = std::clamp<int64_t>(cell[axis], 0, mask.extent[axis] - 1);
      }
      slope = Moved(slope, field(cell).velocity, share * weight);
    });
  }
  return Moved(slope, point.normal, -Dot(slope, point.normal));
}

}  // namespace hetd::flow
