// A k-d tree, which finds the points that lie in a box.
#pragma once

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
    int64_t id;
  };
  using Test = absl::FunctionRef<bool(const Entry&)>;

  static absl::StatusOr<PointTree> Create(Team& team, LargeVector<Entry> entries);

  // The id of a point in `box` that passes `test`. Which one depends on the entries alone.
  std::optional<int64_t> Find(const space::Bounds& box, Test test) const;

 private:
  static constexpr size_t kLeafSize = 4;
  static constexpr int kVoxels = 64;  // Along each axis.

  PointTree() = default;

  // The entries of a tree node. Node k has the children 2 k and 2 k + 1, with half of them each.
  absl::Span<Entry> EntriesOf(size_t k);
  void Split(size_t k);
  std::optional<int64_t> Find(size_t k, absl::Span<const Entry> entries, const space::Bounds& box,
                              Test test) const;
  std::array<int, 3> VoxelOf(const space::Vector3& point) const;

  LargeVector<Entry> entries_;
  std::vector<space::Bounds> boxes_;
  // A bit along x for each voxel of the root's box that has a point. The points lie on a mesh's
  // boundary, so this answers for most of its cells, which lie inside the tree's upper boxes.
  std::vector<uint64_t> occupied_;
  space::Vector3 voxels_per_length_ = {};
};

}  // namespace hetd::fem
