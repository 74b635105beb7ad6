#include "client/flow/ends.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

namespace hetd::flow {
namespace {

using enum End::Kind;
constexpr double kDegree = std::numbers::pi / 180;

// An opening needs about four cells, and the tests that sample the fluid a few more.
constexpr double kMinDiameter = 2.3, kMinSampledDiameter = 4;

// How the surface turns away at a patch's edges, by their lengths. A tube's end turns towards the
// fluid by 90° on average, however obliquely it is cut.
struct Turn {
  double mean = 0;
  double sharp = 0;     // The share that turns sharply towards the fluid.
  double backward = 0;  // The share that turns sharply away from it.
};

Turn TurnOf(const Patch& patch) {
  constexpr double kSharp = 24 * kDegree, kFold = 175 * kDegree;
  Turn turn;
  double total = 0;
  for (const Patch::Edge& edge : patch.edges) {
    const double angle = std::atan2(Dot(edge.onward, patch.normal), Dot(edge.onward, edge.outward));
    if (edge.onward == Vector3() || std::abs(angle) > kFold) continue;
    const double length = Length(Minus(edge.ends[1], edge.ends[0]));
    total += length;
    turn.mean += length * angle;
    turn.sharp += angle > kSharp ? length : 0;
    turn.backward += angle < -kSharp ? length : 0;
  }
  return total > 0 ? Turn{turn.mean / total, turn.sharp / total, turn.backward / total} : Turn();
}

// 1 for a circle, 1.27 for a square, and 1.5 for an ellipse three times as long as it is wide.
double Elongation(const Patch& patch) {
  return std::pow(patch.perimeter() / (std::numbers::pi * patch.diameter()), 2);
}

bool IsCutEnd(const Patch& patch) {
  const Turn turn = TurnOf(patch);
  return patch.is_hole ? turn.mean >= 45 * kDegree && patch.thickness <= 0.3 * patch.diameter()
                       : turn.mean >= 55 * kDegree && turn.sharp >= 0.9 &&
                             patch.thickness <= 0.15 * patch.diameter();
}

class EndFinder {
 public:
  EndFinder(const ClosedMesh& mesh, const Mask& mask, double width)
      : mesh_(mesh), mask_(mask), width_(width) {}

  std::vector<End> Find() const {
    std::vector<Patch> patches = FindPatches(mesh_);
    std::vector<std::optional<End::Kind>> kinds(patches.size());
    std::ranges::transform(patches, kinds.begin(), [&](Patch& patch) { return Classify(patch); });
    std::vector<End> ends;
    for (size_t i = 0; i < patches.size(); ++i) {
      if (!kinds[i]) continue;
      // Each face of a duct with flat walls looks like a cap. Its ends have the duct behind them.
      const auto adjoins_cap = [&](const Patch::Edge& edge) {
        return edge.neighbour >= 0 && kinds[edge.neighbour] == kOpening;
      };
      const Patch& patch = patches[i];
      const bool is_face =
          kinds[i] != kTiny && !patch.is_hole &&
          (patch.edges.size() < 5 || std::ranges::any_of(patch.edges, adjoins_cap));
      ends.push_back({is_face && !IsDeep(patch) ? kFlatWall : *kinds[i], patch});
    }
    return ends;
  }

 private:
  // It may turn the patch's normal round.
  std::optional<End::Kind> Classify(Patch& patch) const {
    if (patch.area == 0 || !mask_.Has(CellAround(NearestInBox(patch)))) return std::nullopt;
    if (patch.diameter() < kMinDiameter) {
      if (TurnOf(patch).mean < 0) patch.normal = Scaled(patch.normal, -1);
      const bool is_tube = patch.edges.size() >= 6 && Elongation(patch) < 1.6 && IsCutEnd(patch);
      return is_tube ? std::optional(kTiny) : std::nullopt;
    }
    constexpr double kProbe = 1;  // So that the cell there lies wholly to one side.
    const double height = kProbe + patch.thickness / 2;
    double ahead = FluidShare(patch, mesh_, mask_, height);
    double behind = FluidShare(patch, mesh_, mask_, -height);
    if (ahead < behind) {
      std::swap(ahead, behind);
      patch.normal = Scaled(patch.normal, -1);
    }
    // With fluid behind it, it is a joint between two bodies or the step round one.
    if (ahead == 0 || behind > 0.05) return std::nullopt;
    if (IsCutEnd(patch)) return IsClipped(patch) ? kClipped : kOpening;
    if (patch.is_hole) {
      if (patch.diameter() < kMinSampledDiameter) return std::nullopt;
      return patch.diameter() < width_ / 3 && TurnOf(patch).mean < 30 * kDegree ? kFlaw : kOddHole;
    }
    return MayBeEnd(patch) ? std::optional(kRounded) : std::nullopt;
  }

  // An end on a side of the box lies up to half a cell outside it.
  Vector3 NearestInBox(const Patch& patch) const {
    Vector3 place = patch.centre;
    for (int axis = 0; axis < 3; ++axis) {
      const double reach =
          1 + patch.width / 2 * std::sqrt(std::max(1 - std::pow(patch.normal[axis], 2), 0.0));
      const double inside = std::clamp(place[axis], 0.5, mask_.extent[axis] - 0.5);
      place[axis] += std::clamp(inside - place[axis], -reach, reach);
    }
    return place;
  }

  bool IsClipped(const Patch& patch) const {
    return std::ranges::any_of(patch.edges, [&](const Patch::Edge& edge) {
      for (int axis = 0; axis < 3; ++axis) {
        const double at = edge.ends[0][axis];
        if (at < -1 || at > mask_.extent[axis] + 1) return true;
      }
      return false;
    });
  }

  bool IsDeep(const Patch& patch) const {
    for (int height = 2; height < 0.8 * patch.width; ++height) {
      if (!mask_.IsFluid(CellAround(Moved(patch.centre, patch.normal, height)))) return false;
    }
    return true;
  }

  // Whether it is flat and round, and the wall has turned by 45° a little beyond its edges. The
  // dome of an aneurysm is not flat enough, or turns too slowly.
  bool MayBeEnd(const Patch& patch) const {
    const Turn turn = TurnOf(patch);
    const double diameter = patch.diameter(), reach = 0.35 * diameter;
    if (diameter < kMinSampledDiameter || turn.backward > 0.1 || Elongation(patch) > 2 ||
        patch.edges.size() < 8 || patch.thickness > (turn.sharp > 0.6 ? 0.3 : 0.06) * diameter) {
      return false;
    }
    const auto has_fluid_beyond = [&](const Patch::Edge& edge) {
      const Vector3 radial = Unit(Minus(edge.ends[0], patch.centre));
      return mask_.IsFluid(
          CellAround(Moved(Moved(edge.ends[0], radial, reach), patch.normal, reach)));
    };
    return std::ranges::count_if(patch.edges, has_fluid_beyond) <= 0.15 * patch.edges.size();
  }

  const ClosedMesh& mesh_;
  const Mask& mask_;
  const double width_;
};

}  // namespace

double FluidShare(const Patch& patch, const ClosedMesh& mesh, const Mask& mask, double height) {
  double fluid = 0, total = 0;
  for (const int triangle : patch.triangles) {
    ForEachSampleOf(
        mesh.CornersOf(triangle), patch.width / 16, [&](const Vector3& place, double area) {
          total += area;
          fluid += mask.IsFluid(CellAround(Moved(place, patch.normal, height))) ? area : 0;
        });
  }
  return total > 0 ? fluid / total : 0;
}

std::vector<End> FindEnds(const ClosedMesh& mesh, const Mask& mask, double width) {
  return EndFinder(mesh, mask, width).Find();
}

}  // namespace hetd::flow
