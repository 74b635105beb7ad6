#include "client/flow/section.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/status_macros.h"

namespace hetd::flow {
namespace {

// The cells within this of the plane have all the links that cross it.
constexpr double kHalfThickness = 1.5;

class Cutter {
 public:
  Cutter(const Mask& mask, const Vector3& centre, const Vector3& normal)
      : mask_(mask), centre_(centre), normal_(normal) {
    std::vector<Cell> seeds;
    const auto is_near = [&](const Cell& cell) {
      return std::abs(HeightOf(cell)) <= kHalfThickness;
    };
    if (mask.IsFluid(CellAround(centre))) seeds.push_back(CellAround(centre));
    slab_.insert(seeds.begin(), seeds.end());
    Spread(seeds,
           [&](const Cell&, const Cell& to) { return is_near(to) && slab_.insert(to).second; });
  }

  const absl::flat_hash_set<Cell>& slab() const { return slab_; }
  double HeightOf(const Vector3& place) const { return Dot(Minus(place, centre_), normal_); }
  double HeightOf(const Cell& cell) const { return HeightOf(CentreOf(cell)); }

  // By the fluid's cells: whether each is joined to the slab's cells on one side of the plane.
  std::vector<bool> Side(bool is_ahead) const {
    std::vector<bool> is_in(mask_.fluid->size());
    const auto enter = [&](const Cell& cell) {
      auto known = is_in[mask_.fluid->IndexOf(cell)];
      if (known) return false;
      known = true;
      return true;
    };
    const auto is_on_side = [&](const Cell& cell) { return (HeightOf(cell) > 0) == is_ahead; };
    std::vector<Cell> seeds;
    for (const Cell& cell : slab_) {
      if (is_on_side(cell) && enter(cell)) seeds.push_back(cell);
    }
    Spread(seeds, [&](const Cell& from, const Cell& to) {
      return (is_on_side(to) || !slab_.contains(from)) && enter(to);
    });
    return is_in;
  }

  // Where the plane meets the walls round the slab.
  std::vector<Segment> Rim(const ClosedMesh& mesh) const {
    std::vector<Segment> rim;
    for (int triangle = 0; triangle < std::ssize(mesh.triangles); ++triangle) {
      const std::array<Vector3, 3> corners = mesh.CornersOf(triangle);
      Segment segment;
      int count = 0;
      for (int i = 0; i < 3; ++i) {
        // In one order, so that both triangles of an edge get the same point.
        const auto [a, b] = std::minmax(corners[i], corners[(i + 1) % 3]);
        if ((HeightOf(a) > 0) != (HeightOf(b) > 0))
          segment[count++] = Moved(a, Minus(b, a), HeightOf(a) / (HeightOf(a) - HeightOf(b)));
      }
      if (count == 0) continue;
      bool is_ours = false;
      ForEachAround(CellAround(Moved(segment[0], Minus(segment[1], segment[0]), 0.5)),
                    [&](const Cell& cell) { is_ours |= slab_.contains(cell); });
      if (is_ours) rim.push_back(segment);
    }
    return rim;
  }

 private:
  // Through the cells' faces, wherever enters(from, to).
  void Spread(std::vector<Cell> front, const auto& enters) const {
    while (!front.empty()) {
      const Cell cell = front.back();
      front.pop_back();
      for (int side = 0; side < 6; ++side) {
        const Cell next = Moved(cell, Outward(side), 1);
        if (mask_.IsOpen(cell, Outward(side)) && enters(cell, next)) front.push_back(next);
      }
    }
  }

  const Mask& mask_;
  const Vector3 centre_, normal_;
  absl::flat_hash_set<Cell> slab_;
};

}  // namespace

absl::StatusOr<Section> CutSection(const Mask& mask, const ClosedMesh& mesh, const Vector3& centre,
                                   Vector3 normal, absl::Span<const Vector3> others) {
  const Cutter cutter(mask, centre, normal);
  if (cutter.slab().empty()) {
    return absl::InvalidArgumentError(
        "its centre lies neither in the fluid nor at an end; give it in the coordinates of the STL "
        "file");
  }
  std::vector<bool> kept = cutter.Side(true), dropped = cutter.Side(false);
  const auto has_other = [&](const std::vector<bool>& side) {
    return std::ranges::any_of(others, [&](const Vector3& place) {
      const int64_t index = mask.fluid->IndexOf(CellAround(place));
      return index != CellSet::kAbsent && side[index];
    });
  };
  if (!has_other(kept) && has_other(dropped)) {
    kept.swap(dropped);
    normal = Scaled(normal, -1);
  }

  Opening opening{.normal = normal, .outline = Outline(centre, normal, cutter.Rim(mesh))};
  for (const Cell& cell : cutter.slab()) {
    const int64_t index = mask.fluid->IndexOf(cell);
    if (kept[index] && dropped[index]) {
      return absl::InvalidArgumentError(
          "the fluid on its two sides is joined by another way, so there is no side to cut off");
    }
    if (kept[index]) opening.cells.push_back(cell);
  }
  std::ranges::sort(opening.cells);
  const Outline::Samples grid = opening.outline->Sample(256);
  const auto count = static_cast<double>(grid.cells.size());
  if (count == 0 || opening.cells.empty())
    return absl::InvalidArgumentError("its plane does not cut across the vessel");
  opening.area = count * grid.spacing * grid.spacing;
  for (const auto& [i, j, k] : grid.cells) {
    opening.centre = Moved(
        opening.centre, opening.outline->PlaceOf({i * grid.spacing, j * grid.spacing}), 1 / count);
  }

  std::vector<lbm::RunRecord> runs;
  for (int64_t index = 0; const lbm::RunRecord& run : mask.fluid->runs()) {
    for (int32_t x = run.first; x < run.end(); ++x) {
      if (dropped[index++]) continue;
      if (x == run.first || dropped[index - 2]) runs.push_back({run.layer, run.row, x, 0});
      ++runs.back().length;
    }
  }
  HETD_ASSIGN_OR_RETURN(CellSet fluid, CellSet::Create(mask.extent, lbm::Axes(), runs));
  return Section{std::move(opening), std::move(fluid)};
}

}  // namespace hetd::flow
