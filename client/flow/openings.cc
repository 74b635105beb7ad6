#include "client/flow/openings.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "hetd/lattice.h"

namespace hetd::flow {
namespace {

// Behind a wall that grazes a face, the cross-section grows by more than this within kDepth layers.
constexpr double kMaxGrowth = 1.5;
constexpr int64_t kDepth = 3;
constexpr size_t kMinCells = 4;

std::array<Cell, 4> StepsAlong(int side) {
  const int next = side / 2 * 2 + 2;
  return {Outward(next % 6), Outward((next + 1) % 6), Outward((next + 2) % 6),
          Outward((next + 3) % 6)};
}

// The fluid that joins `seeds` within their layer, apart from what has been `seen`.
std::vector<Cell> Flood(const Mask& mask, int side, const std::vector<Cell>& seeds,
                        absl::flat_hash_set<Cell>& seen) {
  std::vector<Cell> patch;
  const auto reach = [&](const Cell& cell) {
    if (mask.IsFluid(cell) && seen.insert(cell).second) patch.push_back(cell);
  };
  std::ranges::for_each(seeds, reach);
  for (size_t done = 0; done < patch.size();) {
    const Cell cell = patch[done++];
    for (const Cell& step : StepsAlong(side)) {
      if (mask.IsOpen(cell, step)) reach(Moved(cell, step, 1));
    }
  }
  std::ranges::sort(patch);
  return patch;
}

bool RunsOn(const Opening& patch, const Voxels& voxels) {
  const auto is_open = [&](const Cell& cell) { return !voxels.Cast(cell, Outward(patch.side)); };
  return 2 * std::ranges::count_if(patch.cells, is_open) > std::ssize(patch.cells);
}

bool EndsFlat(const Opening& patch, const Mask& mask) {
  std::vector<Cell> behind = patch.cells;
  for (Cell& cell : behind) cell = Moved(cell, Outward(patch.side), -kDepth);
  absl::flat_hash_set<Cell> seen;
  const auto area = static_cast<double>(Flood(mask, patch.side, behind, seen).size());
  return area < kMaxGrowth * static_cast<double>(patch.cells.size());
}

}  // namespace

std::vector<Opening> FindOpenings(const Mask& mask, const Voxels& voxels) {
  std::vector<Opening> patches;
  for (int side = 0; side < 6; ++side) {
    Block face = mask;
    face.extent[side / 2] = 1;
    absl::flat_hash_set<Cell> seen;
    face.ForEach([&](Cell cell) {
      cell[side / 2] = side % 2 * (mask.extent[side / 2] - 1);
      Opening patch{side, Flood(mask, side, {cell}, seen)};
      if (patch.cells.size() >= kMinCells && (RunsOn(patch, voxels) || EndsFlat(patch, mask))) {
        patches.push_back(std::move(patch));
      }
    });
  }
  // A duct with flat walls lies along faces too. Such a wall adjoins an end, and is larger.
  std::vector<Opening> openings;
  for (const Opening& patch : patches) {
    const auto is_end_of_it = [&](const Opening& other) {
      return other.cells.size() < patch.cells.size() &&
             std::ranges::any_of(
                 other.cells,
                 [&](const Cell& cell) { return std::ranges::binary_search(patch.cells, cell); });
    };
    if (RunsOn(patch, voxels) || std::ranges::none_of(patches, is_end_of_it)) {
      openings.push_back(patch);
    }
  }
  return openings;
}

// A front moves through the fluid a layer at a time. Where it lies askew it has fewer cells than
// the cross-section, by at most √3, which errs on the safe side.
int64_t NarrowestSection(const Mask& mask, const std::vector<Opening>& openings, int64_t from) {
  enum State : uint8_t { kAhead, kBehind, kEnd };
  std::vector<State> states(mask.cells());
  for (const Opening& opening : openings) {
    for (const Cell& cell : opening.cells) {
      states[mask.IndexOf(cell)] = &opening == &openings[from] ? kBehind : kEnd;
    }
  }
  int64_t least = std::ssize(openings[from].cells);
  for (std::vector<Cell> front = openings[from].cells; !front.empty();) {
    least = std::min(least, std::ssize(front));
    for (const Cell& cell : std::exchange(front, {})) {
      for (int side = 0; side < 6; ++side) {
        const Cell next = Moved(cell, Outward(side), 1);
        if (!mask.IsOpen(cell, Outward(side))) continue;
        const State state = std::exchange(states[mask.IndexOf(next)], kBehind);
        if (state == kEnd) return least;
        if (state == kAhead) front.push_back(next);
      }
    }
  }
  return least;
}

// A front moves in from the outlets, and its areas A make the vessel a chain of masses and springs.
// By Dunkerley's bound, its lowest note has c²/ω² ≤ ∫ A(s) ∫₀ˢ dt/A(t) ds, which is L²/2 in a pipe.
Passage MeasurePassage(const Mask& mask, const std::vector<Opening>& openings, int64_t inlet) {
  constexpr int32_t kStraight = 5, kDiagonal = 7;  // The lengths of links, in fifths.
  std::vector<int32_t> distances(mask.cells(), std::numeric_limits<int32_t>::max());
  std::map<int32_t, std::vector<Cell>> fronts;
  const auto reach = [&](const Cell& cell, int32_t distance) {
    int32_t& known = distances[mask.IndexOf(cell)];
    if (distance < known) fronts[known = distance].push_back(cell);
  };
  for (const Opening& opening : openings) {
    if (&opening == &openings[inlet]) continue;
    for (const Cell& cell : opening.cells) reach(cell, 0);
  }
  std::vector<double> areas;
  while (!fronts.empty()) {
    const auto front = fronts.extract(fronts.begin());
    for (const Cell& cell : front.mapped()) {
      if (distances[mask.IndexOf(cell)] < front.key()) continue;
      areas.resize(front.key() / kStraight + 1);
      ++areas.back();
      for (const Cell& step : LatticeDirections(3).subspan(1)) {
        if (!mask.IsOpen(cell, step)) continue;
        reach(Moved(cell, step, 1), front.key() + (Dot(step, step) == 1 ? kStraight : kDiagonal));
      }
    }
  }
  double inertance = 0, integral = 0;
  for (const double area : areas) {
    inertance += 1 / std::max(area, 1.0);
    integral += area * inertance;
  }
  const auto length = static_cast<double>(areas.size());
  return {length, std::max(length, std::sqrt(2 * integral))};
}

// Solves −∇²u = 1 with u = 0 on the wall, by over-relaxation.
absl::flat_hash_map<Cell, double> DevelopedProfile(const Opening& opening, const Voxels& voxels) {
  constexpr double kMinDistance = 1e-3;
  const std::vector<Cell>& cells = opening.cells;
  std::vector<std::vector<size_t>> neighbours(cells.size());
  std::vector<double> diagonal(cells.size()), u(cells.size());
  for (size_t i = 0; i < cells.size(); ++i) {
    for (const Cell& step : StepsAlong(opening.side)) {
      const auto found = std::ranges::equal_range(cells, Moved(cells[i], step, 1));
      double distance = 1;
      if (found.empty()) {
        distance = voxels.Cast(cells[i], step).value_or(Voxels::Hit{0.5}).distance;
      } else {
        neighbours[i].push_back(found.begin() - cells.begin());
      }
      diagonal[i] += 1 / std::max(distance, kMinDistance);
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
  absl::flat_hash_map<Cell, double> profile;
  for (size_t i = 0; i < cells.size(); ++i) profile[cells[i]] = u[i];
  return profile;
}

}  // namespace hetd::flow
