#include "client/flow/patches.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <tuple>
#include <utility>

namespace hetd::flow {
namespace {

// The cosine of the most that a triangle leans from its patch. A mesher's caps are not quite flat.
constexpr double kMinAlignment = 0.906;                 // 25°
constexpr double kMinAlignmentOfBump = 0.6;             // 53°
constexpr double kMinAlignmentOfFold = 0.996;           // 5°
constexpr double kBumpArea = 0.02, kBumpHeight = 0.05;  // Over the patch's area, and its root.
constexpr int kNone = -1;

class PatchFinder {
 public:
  explicit PatchFinder(const ClosedMesh& mesh)
      : mesh_(mesh), patch_of_(mesh.triangles.size(), kNone), areas_(mesh.triangles.size()) {
    constexpr double kCell = ClosedMesh::kUnit * ClosedMesh::kUnit;
    for (int i = 0; i < std::ssize(areas_); ++i) areas_[i] = Scaled(mesh.AreaOf(i), 1 / kCell);
    JoinEdges();
  }

  std::vector<Patch> Find() && {
    for (const ClosedMesh::Hole& hole : mesh_.holes) {
      Patch& patch = patches_.emplace_back(Patch{.is_hole = true});
      for (int i = hole.first_triangle; i < hole.end_triangle; ++i) {
        patch_of_[i] = static_cast<int>(patches_.size()) - 1;
        if (!BacksLooseCap(i)) Add(i, patch);
      }
    }
    std::vector<int> seeds(mesh_.first_cap);
    std::iota(seeds.begin(), seeds.end(), 0);
    std::ranges::sort(seeds, {}, [&](int i) { return std::pair(-Dot(areas_[i], areas_[i]), i); });
    for (const int seed : seeds) {
      if (patch_of_[seed] == kNone && areas_[seed] != Vector3()) Grow(seed);
    }
    for (Patch& patch : patches_) Measure(patch);
    return std::move(patches_);
  }

 private:
  // Sides are numbered by their triangle and their first corner.
  int PointOf(int side, int later) const { return mesh_.triangles[side / 3][(side + later) % 3]; }

  // Where more than two triangles share an edge, they are paired in turn.
  void JoinEdges() {
    std::vector<std::tuple<int, int, int>> sides;
    sides.reserve(3 * mesh_.triangles.size());
    for (int side = 0; side < 3 * std::ssize(mesh_.triangles); ++side) {
      const int a = PointOf(side, 0), b = PointOf(side, 1), c = PointOf(side, 2);
      if (a != b && b != c && c != a) sides.emplace_back(std::min(a, b), std::max(a, b), side);
    }
    std::ranges::sort(sides);
    partner_.assign(3 * mesh_.triangles.size(), kNone);
    for (size_t i = 0; i + 1 < sides.size(); ++i) {
      const auto& [a, b, side] = sides[i];
      const auto& [c, d, next] = sides[i + 1];
      if (a != c || b != d) continue;
      partner_[side] = next;
      if (partner_[next] == kNone) partner_[next] = side;
    }
  }

  // From a side into its triangle, or 0 if that has no area.
  Vector3 Inward(int side) const {
    if (areas_[side / 3] == Vector3()) return {};
    return Unit(Cross(areas_[side / 3],
                      Minus(mesh_.PlaceOf(PointOf(side, 1)), mesh_.PlaceOf(PointOf(side, 0)))));
  }

  // A cap that is not joined to its rim has a rim of its own, and what closes that lies on the cap.
  bool BacksLooseCap(int closing_triangle) const {
    const int rim = 3 * closing_triangle;
    return partner_[rim] != kNone && Dot(Inward(rim), Inward(partner_[rim])) > kMinAlignmentOfFold;
  }

  // Triangles may be wound either way, so each counts as facing the patch's side.
  void Add(int triangle, Patch& patch) {
    patch_of_[triangle] = static_cast<int>(patches_.size()) - 1;
    patch.triangles.push_back(triangle);
    patch.normal =
        Moved(patch.normal, areas_[triangle], Dot(patch.normal, areas_[triangle]) < 0 ? -1.0 : 1.0);
  }

  // Spreads the patch over the neighbours that lean from it by less than `alignment` says, and fit.
  void Spread(Patch& patch, double alignment, const auto& fits) {
    for (size_t done = 0; done < patch.triangles.size(); ++done) {
      for (int corner = 0; corner < 3; ++corner) {
        const int side = 3 * patch.triangles[done] + corner, other = partner_[side];
        if (other == kNone || patch_of_[other / 3] != kNone) continue;
        const Vector3& area = areas_[other / 3];
        const bool is_folded = Dot(Inward(side), Inward(other)) > 0;
        if (!is_folded &&
            std::abs(Dot(area, patch.normal)) >= alignment * Length(area) * Length(patch.normal) &&
            fits(other / 3))
          Add(other / 3, patch);
      }
    }
  }

  void Grow(int seed) {
    Patch& patch = patches_.emplace_back();
    Add(seed, patch);
    Spread(patch, kMinAlignment, [](int) { return true; });
    // A small bump on a cap is part of it, however steep.
    const Vector3 normal = Unit(patch.normal), origin = mesh_.PlaceOf(mesh_.triangles[seed][0]);
    const double area = Length(patch.normal), reach = kBumpHeight * std::sqrt(area);
    Spread(patch, kMinAlignmentOfBump, [&](int triangle) {
      return Length(areas_[triangle]) < kBumpArea * area &&
             std::ranges::all_of(
                 mesh_.CornersOf(triangle),
                 [&](const Vector3& corner) {
                   return std::abs(Dot(Minus(corner, origin), normal)) < reach;
                 });
    });
  }

  void Measure(Patch& patch) const {
    patch.area = Length(patch.normal);
    if (patch.area == 0) return;
    patch.normal = Unit(patch.normal);
    double weights = 0;
    for (const int triangle : patch.triangles) {
      const double weight = std::abs(Dot(areas_[triangle], patch.normal));
      for (const int point : mesh_.triangles[triangle])
        patch.centre = Moved(patch.centre, mesh_.PlaceOf(point), weight);
      weights += 3 * weight;
    }
    patch.centre = Scaled(patch.centre, 1 / weights);
    double lowest = 0, highest = 0;
    for (const int triangle : patch.triangles) {
      for (int side = 3 * triangle; side < 3 * triangle + 3; ++side) {
        const Vector3 place = mesh_.PlaceOf(PointOf(side, 0)), offset = Minus(place, patch.centre);
        lowest = std::min(lowest, Dot(offset, patch.normal));
        highest = std::max(highest, Dot(offset, patch.normal));
        patch.width = std::max(patch.width, 2 * Length(offset));
        const int other = partner_[side], beyond = other == kNone ? kNone : patch_of_[other / 3];
        if (other == kNone || beyond == patch_of_[triangle]) continue;
        patch.edges.push_back({{place, mesh_.PlaceOf(PointOf(side, 1))},
                               Scaled(Inward(side), -1),
                               Inward(other),
                               beyond});
      }
    }
    patch.thickness = highest - lowest;
  }

  const ClosedMesh& mesh_;
  std::vector<int> patch_of_;   // By triangle.
  std::vector<Vector3> areas_;  // By triangle.
  std::vector<int> partner_;    // By side.
  std::vector<Patch> patches_;
};

}  // namespace

double Patch::diameter() const { return std::sqrt(4 * area / std::numbers::pi); }

double Patch::perimeter() const {
  double sum = 0;
  for (const Edge& edge : edges) sum += Length(Minus(edge.ends[1], edge.ends[0]));
  return sum;
}

std::vector<Patch> FindPatches(const ClosedMesh& mesh) { return PatchFinder(mesh).Find(); }

}  // namespace hetd::flow
