// Finds the points that lie in a box: a grid of voxels, with a k-d tree in each that has many.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/large_vector.h"
#include "base/vector3.h"
#include "kernels/fem/parallel.h"

namespace hetd::fem {

class PointTree {
 public:
  struct Entry {
    space::Vector3 point;
    int64_t id : 60;
    uint64_t axis : 2 = 0;  // The tree's own: along which it divides its neighbours in two.
  };
  using Test = absl::FunctionRef<bool(const Entry&)>;

  // There are fewer than 2³¹ entries.
  static absl::StatusOr<PointTree> Create(Team& team, absl::Span<const Entry> entries);

  // The id of a point in `box` that passes `test`. Which one depends on the entries alone.
  std::optional<int64_t> Find(const space::Bounds& box, Test test) const;

 private:
  static constexpr int kMaxVoxels = 64;  // Along each axis.

  PointTree() = default;

  // It never decreases along the axis, and is in range even for a NaN.
  int VoxelOf(const space::Vector3& point, int axis) const {
    const double at = (point[axis] - bounds_.low[axis]) * voxels_per_length_[axis];
    return static_cast<int>(std::min(std::max(0.0, at), voxels_ - 1.0));
  }

  space::Bounds bounds_;
  int voxels_ = 1;
  space::Vector3 voxels_per_length_ = {};
  // For each row of voxels, a bit along x for each that has a point. The points lie on a mesh's
  // boundary, so this answers for most of its cells.
  std::vector<uint64_t> occupied_;
  LargeVector<int64_t> starts_;  // Of each voxel's entries.
  LargeVector<Entry> entries_;
};

}  // namespace hetd::fem
