#include "client/flow/side_openings.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace hetd::flow {
namespace {

// Behind a wall that grazes a face, the cross-section grows by more than this within kDepth layers.
constexpr double kMaxGrowth = 1.5;
constexpr int64_t kDepth = 3;
constexpr size_t kMinCells = 4;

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

std::array<Cell, 4> StepsAlong(int side) {
  const int next = side / 2 * 2 + 2;
  return {Outward(next % 6), Outward((next + 1) % 6), Outward((next + 2) % 6),
          Outward((next + 3) % 6)};
}

std::vector<Opening> FindSideOpenings(const Mask& mask, const Voxels& voxels) {
  std::vector<Opening> patches;
  for (int side = 0; side < 6; ++side) {
    absl::flat_hash_set<Cell> seen;
    mask.fluid->ForEach([&](const Cell& cell) {
      if (cell[side / 2] != side % 2 * (mask.extent[side / 2] - 1)) return;
      Opening patch{side, Flood(mask, side, {cell}, seen)};
      if (patch.cells.size() < kMinCells || !(RunsOn(patch, voxels) || EndsFlat(patch, mask)))
        return;
      patch.area = static_cast<double>(patch.cells.size());
      patch.normal = Moved(Vector3(), Outward(side), -1.0);
      patch.centre = Scaled(patch.normal, -0.5);
      for (const Cell& own : patch.cells)
        patch.centre = Moved(patch.centre, CentreOf(own), 1 / patch.area);
      patches.push_back(std::move(patch));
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

}  // namespace hetd::flow
