#include "kernels/fem/point_tree.h"

#include <bit>
#include <cmath>
#include <utility>

#include "base/status_macros.h"

namespace hetd::fem {
namespace {

using space::Bounds;
using Entry = PointTree::Entry;

constexpr size_t kLeafSize = 16;

// The middle entry divides the others along their longest side, and so on in each half.
void MakeTree(absl::Span<Entry> entries) {
  if (entries.size() <= kLeafSize) return;
  Bounds box;
  for (const Entry& entry : entries) box.Add(entry.point);
  const space::Vector3 sides = space::Minus(box.high, box.low);
  const auto axis = std::ranges::max_element(sides) - sides.begin();
  const size_t half = entries.size() / 2;
  std::ranges::nth_element(entries, &entries[half], {},
                           [axis](const Entry& entry) { return entry.point[axis]; });
  entries[half].axis = axis;
  MakeTree(entries.first(half));
  MakeTree(entries.subspan(half + 1));
}

// Few points pass, and on which axis one fails is hard to predict.
bool Holds(const Bounds& box, const space::Vector3& point) {
  int outside = 0;
  for (int axis = 0; axis < 3; ++axis)
    outside += (point[axis] < box.low[axis] ? 1 : 0) + (point[axis] > box.high[axis] ? 1 : 0);
  return outside == 0;
}

const Entry* Search(absl::Span<const Entry> entries, const Bounds& box, PointTree::Test test) {
  const auto passes = [&](const Entry& entry) { return Holds(box, entry.point) && test(entry); };
  if (entries.size() <= kLeafSize) {
    const Entry* const found = std::ranges::find_if(entries, passes);
    return found != entries.end() ? found : nullptr;
  }
  const size_t half = entries.size() / 2;
  const Entry& middle = entries[half];
  const Entry* found = passes(middle) ? &middle : nullptr;
  if (found == nullptr && box.low[middle.axis] <= middle.point[middle.axis])
    found = Search(entries.first(half), box, test);
  if (found == nullptr && box.high[middle.axis] >= middle.point[middle.axis])
    found = Search(entries.subspan(half + 1), box, test);
  return found;
}

}  // namespace

absl::StatusOr<PointTree> PointTree::Create(Team& team, absl::Span<const Entry> entries) {
  PointTree tree;
  for (const Entry& entry : entries) tree.bounds_.Add(entry.point);
  // On a surface that leaves a few points in each voxel.
  const int edge = tree.voxels_ =
      static_cast<int>(std::clamp<double>(std::sqrt(entries.size() / 16), 1, kMaxVoxels));
  for (int axis = 0; axis < 3; ++axis)
    tree.voxels_per_length_[axis] = edge / tree.bounds_.side(axis);
  const auto voxel_of = [&](int64_t i, const auto& add) {
    const space::Vector3& point = entries[i].point;
    add((tree.VoxelOf(point, 2) * edge + tree.VoxelOf(point, 1)) * edge + tree.VoxelOf(point, 0));
  };
  const int64_t rows = edge * edge;
  HETD_ASSIGN_OR_RETURN(Groups voxels,
                        GroupByKey(team, std::ssize(entries), rows * edge, voxel_of));
  tree.entries_.resize(entries.size());
  tree.occupied_.resize(rows);
  HETD_RETURN_IF_ERROR(ForEach(team, rows, edge, [&](int64_t row) {
    for (int x = 0; x < edge; ++x) {
      const absl::Span<const int32_t> members = voxels[row * edge + x];
      if (members.empty()) continue;
      const absl::Span<Entry> own(&tree.entries_[voxels.starts[row * edge + x]], members.size());
      std::ranges::transform(members, own.begin(), [&](int32_t i) { return entries[i]; });
      MakeTree(own);
      tree.occupied_[row] |= uint64_t{1} << x;
    }
  }));
  tree.starts_ = std::move(voxels.starts);
  return tree;
}

std::optional<int64_t> PointTree::Find(const Bounds& box, Test test) const {
  const uint64_t along_x = (~uint64_t{0} << VoxelOf(box.low, 0)) &
                           (~uint64_t{0} >> (kMaxVoxels - 1 - VoxelOf(box.high, 0)));
  const int first_y = VoxelOf(box.low, 1), last_y = VoxelOf(box.high, 1);
  for (int z = VoxelOf(box.low, 2), last_z = VoxelOf(box.high, 2); z <= last_z; ++z) {
    for (int row = z * voxels_ + first_y; row <= z * voxels_ + last_y; ++row) {
      for (uint64_t left = occupied_[row] & along_x; left != 0; left &= left - 1) {
        const int64_t* const start = &starts_[row * voxels_ + std::countr_zero(left)];
        const Entry* const found =
            Search(absl::MakeSpan(&entries_[start[0]], start[1] - start[0]), box, test);
        if (found != nullptr) return int64_t{found->id};
      }
    }
  }
  return std::nullopt;
}

}  // namespace hetd::fem
