#include "client/flow/inlet_profile.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/flow/side_openings.h"

namespace hetd::flow {
namespace {

using Speeds = absl::flat_hash_map<Cell, double>;

// Solves −∇²u = 1 on some sorted cells of a plane, by over-relaxation. The wall, where u = 0, lies
// distance(cell, step) along each step that leaves them.
Speeds SolveDuct(const std::vector<Cell>& cells, const std::array<Cell, 4>& steps,
                 const auto& distance) {
  constexpr double kMinDistance = 1e-3;
  std::vector<std::vector<size_t>> neighbours(cells.size());
  std::vector<double> diagonal(cells.size()), u(cells.size());
  for (size_t i = 0; i < cells.size(); ++i) {
    for (const Cell& step : steps) {
      const auto found = std::ranges::equal_range(cells, Moved(cells[i], step, 1));
      if (!found.empty()) neighbours[i].push_back(found.begin() - cells.begin());
      diagonal[i] += found.empty() ? 1 / std::max(distance(cells[i], step), kMinDistance) : 1;
    }
  }
  const double across = std::sqrt(static_cast<double>(cells.size()));
  const double omega = 2 / (1 + std::numbers::pi / (across + 2));
  for (int sweep = 0; sweep < 10 * static_cast<int>(across); ++sweep) {
    for (size_t i = 0; i < cells.size(); ++i) {
      double sum = 1;
      for (const size_t j : neighbours[i]) sum += u[j];
      u[i] += omega * (sum / diagonal[i] - u[i]);
    }
  }
  Speeds speeds;
  for (size_t i = 0; i < cells.size(); ++i) speeds[cells[i]] = u[i];
  return speeds;
}

double SpeedAt(const Speeds& speeds, const Vector3& point) {
  double speed = 0;
  ForEachNeighbour(point, [&](const Cell& cell, double weight) {
    if (const auto found = speeds.find(cell); found != speeds.end())
      speed += weight * found->second;
  });
  return speed;
}

}  // namespace

std::function<double(const Vector3&)> DevelopedProfile(const Opening& opening,
                                                       const Voxels& voxels) {
  if (opening.is_on_side()) {
    const auto distance = [&](const Cell& cell, const Cell& step) {
      return voxels.Cast(cell, step).value_or(Voxels::Hit{0.5}).distance;
    };
    return [speeds = SolveDuct(opening.cells, StepsAlong(opening.side), distance),
            outward = Outward(opening.side)](const Vector3& point) {
      return SpeedAt(speeds, Moved(point, outward, -0.5));
    };
  }
  constexpr int kAcross = 96, kSideAlongZ = 4;
  const Outline& outline = *opening.outline;
  const Outline::Samples grid = outline.Sample(kAcross);
  const auto distance = [&](const Cell& cell, const Cell& step) {
    const auto point = [&](const Cell& at) {
      return Outline::Point{at[0] * grid.spacing, at[1] * grid.spacing};
    };
    return outline.Meet(point(cell), point(Moved(cell, step, 1))).value_or(0.5);
  };
  return [speeds = SolveDuct(grid.cells, StepsAlong(kSideAlongZ), distance), outline,
          spacing = grid.spacing](const Vector3& point) {
    const auto [first, second] = outline.Project(point);
    return SpeedAt(speeds, {first / spacing + 0.5, second / spacing + 0.5, 0.5});
  };
}

}  // namespace hetd::flow
