// A vessel's wall as its own triangles, and values on them from those of the wall's cells.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "client/flow/cells.h"
#include "client/flow/router.h"
#include "client/flow/wall_shear.h"
#include "hetd/formats/stl.h"

namespace hetd::flow {

// The STL's triangles in their order, but for the openings' caps. Points are in lattice units.
struct WallSurface {
  static WallSurface Of(absl::Span<const formats::Triangle> given, const ClosedMesh& mesh,
                        const Grid& grid, const Router& router);

  std::array<Vector3, 3> CornersOf(size_t triangle) const {
    const auto [a, b, c] = triangles[triangle];
    return {points[a], points[b], points[c]};
  }

  std::vector<Vector3> points;
  std::vector<std::array<int32_t, 3>> triangles;
};

class WallInterpolator {
 public:
  struct Term {
    int64_t point;  // Among the wall's.
    double weight;
  };
  using Terms = absl::InlinedVector<Term, 27>;

  // `wall` must outlive it.
  WallInterpolator(const Cell& extent, absl::Span<const WallPoint> wall);

  // Their weights sum to 1. There are none where the surface touches no fluid.
  Terms At(const Vector3& place) const;

 private:
  absl::Span<const WallPoint> wall_;
  CellSet cells_;
};

}  // namespace hetd::flow
