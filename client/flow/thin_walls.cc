#include "client/flow/thin_walls.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"

namespace hetd::flow {
namespace {

using Intersection = Voxels::Intersection;
using LineFamily = Voxels::LineFamily;

// In cells. Faces that coincide part by less than this when their vertices are rounded.
constexpr double kTouching = 1.0 / 256;
constexpr double kSlack = 1e-9;

class Cutter {
 public:
  Cutter(const Voxels& voxels, FluidSide side, const Mask& mask)
      : mesh_(voxels.mesh()), side_(side), mask_(mask), has_wall_(mesh_.body_count) {
    for (const LineFamily& family : voxels.families()) Follow(family);
  }

  const std::vector<Cut>& cuts() const { return cuts_; }
  bool HasWall(int body) const { return has_wall_[body]; }

 private:
  // Takes together the faces that a line pierces at one place.
  void Follow(const LineFamily& family) {
    const absl::Span<const Intersection> all = family.intersections;
    int winding = 0;
    for (size_t first = 0, end = 0; first < all.size(); first = end) {
      if (first > 0 && all[first].line != all[first - 1].line) winding = 0;
      const int before = winding;
      do {
        winding = mesh_.is_oriented ? winding + all[end].sense : 1 - winding;
      } while (++end < all.size() && all[end].line == all[first].line &&
               all[end].at - all[end - 1].at < kTouching);
      const absl::Span<const Intersection> faces = all.subspan(first, end - first);
      // The cap of a flat sheet lies on the sheet, or where its own triangles cancel.
      const bool are_caps = std::ranges::all_of(faces, [&](auto& face) { return IsCap(face); });
      const bool is_wall = (before == 0) != (winding == 0) ||
                           (side_ == FluidSide::kOutside ? !are_caps : HasSheet(faces));
      for (const Intersection& face : faces) {
        if (is_wall && (are_caps || !IsCap(face))) CutAt(family, face);
        if (is_wall) has_wall_[mesh_.BodyOf(face.triangle)] = true;
      }
    }
  }

  bool IsCap(const Intersection& face) const { return face.triangle >= mesh_.first_cap; }

  // Other faces that coincide within the fluid are where two pieces of a vessel are joined.
  bool HasSheet(absl::Span<const Intersection> faces) const {
    const Intersection* const cap =
        std::ranges::find_if(faces, [&](auto& face) { return IsCap(face); });
    return cap != faces.end() && std::ranges::any_of(faces, [&](const Intersection& face) {
             return !IsCap(face) && mesh_.BodyOf(face.triangle) == mesh_.BodyOf(cap->triangle) &&
                    std::abs(Dot(mesh_.NormalOf(face.triangle), mesh_.NormalOf(cap->triangle))) >
                        0.99;
           });
  }

  void CutAt(const LineFamily& family, const Intersection& face) {
    const Cell& step = family.direction;
    const Cell foot = family.FootOf(face.line);
    const Vector3 place = Moved(CentreOf(foot), step, face.at);
    for (int axis = 0; axis < 3; ++axis) {
      if (place[axis] < -kSlack || place[axis] > mask_.extent[axis] + kSlack) return;
    }
    const auto is_solid = [&](const Cell& cell) { return mask_.Has(cell) && !mask_.IsFluid(cell); };
    Cell from = Moved(foot, step, static_cast<int64_t>(std::floor(face.at + kSlack)));
    if (std::abs(face.at - std::round(face.at)) <= kSlack) {
      // A centre that lies on the face counts as moved by (1, −ε, ε²), as it does for Inside.
      const Vector3 n = mesh_.NormalOf(face.triangle);
      const double moved = n[0] != 0 ? n[0] : n[1] != 0 ? -n[1] : n[2];
      if (is_solid(Moved(from, step, 1)) || is_solid(Moved(from, step, -1))) return;
      if (moved * Dot(n, step) > 0) from = Moved(from, step, -1);
    }
    const Cell to = Moved(from, step, 1);
    if (is_solid(from) || is_solid(to)) return;
    if (mask_.Has(from)) cuts_.push_back({from, step});
    if (mask_.Has(to)) cuts_.push_back({to, Moved(Cell(), step, -1)});
  }

  const ClosedMesh& mesh_;
  const FluidSide side_;
  const Mask& mask_;
  std::vector<bool> has_wall_;  // By body.
  std::vector<Cut> cuts_;
};

// In lattice units.
std::vector<Bounds> BoundsOfBodies(const ClosedMesh& mesh) {
  std::vector<Bounds> bodies(mesh.body_count);
  for (size_t i = 0; i < mesh.points.size(); ++i) {
    bodies[mesh.bodies[i]].Add(mesh.PlaceOf(static_cast<int>(i)));
  }
  return bodies;
}

}  // namespace

void CutThinWalls(const Voxels& voxels, FluidSide side, const std::string& path, const Grid& grid,
                  Case& flow) {
  const Mask mask = flow.mask();
  const Cutter cutter(voxels, side, mask);
  std::vector<Cut>& cuts = flow.geometry.cuts;
  cuts.insert(cuts.end(), cutter.cuts().begin(), cutter.cuts().end());
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());

  std::vector<Bounds> lost;
  for (int number = 0; const Bounds& body : BoundsOfBodies(voxels.mesh())) {
    bool is_lost = !cutter.HasWall(number++) && body.longest() >= 1;
    for (int axis = 0; axis < 3; ++axis) {
      is_lost &= body.high[axis] >= 0.5 && body.low[axis] <= mask.extent[axis] - 0.5;
    }
    if (is_lost) lost.push_back(body);
  }
  if (lost.empty()) return;
  const auto [x, y, z] = Moved(
      grid.corner, Vector3{lost[0].middle(0), lost[0].middle(1), lost[0].middle(2)}, grid.spacing);
  flow.warnings.push_back(absl::StrFormat(
      "%s: %d part(s), of which one is at (%.4g, %.4g, %.4g), are left out: %s", path, lost.size(),
      x, y, z,
      side == FluidSide::kOutside
          ? "they pass between all the links, and need more cells"
          : "they pass between all the links, or lie in the fluid and are wound as the vessel is"));
}

}  // namespace hetd::flow
