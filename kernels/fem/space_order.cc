#include "kernels/fem/space_order.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "base/fem/cell.h"
#include "base/status_macros.h"

namespace hetd::fem {
namespace {

// Halves the longest side of a box again and again. A point's key says which half it lay in.
class ZCurve {
 public:
  ZCurve(const space::Bounds& box, int bits) : low_(box.low) {
    Point sides = Minus(box.high, box.low);
    for (std::vector<int32_t>& keys : keys_) keys = {0};
    for (int bit = bits - 1; bit >= 0; --bit) {
      const auto axis = std::ranges::max_element(sides) - sides.begin();
      sides[axis] /= 2;
      for (const int32_t key : std::exchange(keys_[axis], {}))
        keys_[axis].insert(keys_[axis].end(), {key, key | 1 << bit});
    }
    for (int axis = 0; axis < 3; ++axis) voxels_per_length_[axis] = 1 / sides[axis];
  }

  int32_t KeyOf(const Point& point) const {
    int32_t key = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double at = (point[axis] - low_[axis]) * voxels_per_length_[axis];
      key |=
          keys_[axis][static_cast<size_t>(std::min(std::max(0.0, at), keys_[axis].size() - 1.0))];
    }
    return key;
  }

 private:
  Point low_, voxels_per_length_ = {};
  std::array<std::vector<int32_t>, 3> keys_;  // What each voxel along an axis adds.
};

}  // namespace

bool AreScattered(absl::Span<const int32_t> nodes, int64_t nodes_each) {
  constexpr int64_t kMaxInCache = 1 << 14, kSamples = 101, kBefore = 4;
  const int64_t cells = std::ssize(nodes) / nodes_each;
  if (cells <= kMaxInCache) return false;
  int64_t near = 0;
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    const int64_t first = sample * (cells - kBefore) / kSamples * nodes_each;
    const auto own = nodes.subspan(first + kBefore * nodes_each, nodes_each);
    if (std::ranges::find_first_of(own, nodes.subspan(first, kBefore * nodes_each)) != own.end())
      ++near;
  }
  return 4 * near < 3 * kSamples;
}

absl::StatusOr<SpaceOrder> SpaceOrder::Of(Team& team, absl::Span<const double> points) {
  constexpr int64_t kNodesInVoxel = 4;
  const int64_t nodes = std::ssize(points) / 3;
  space::Bounds box;
  for (int64_t node = 0; node < nodes; ++node) box.Add(PointOf(points.data(), node));
  const auto bits = static_cast<int>(std::bit_width<uint64_t>(nodes / kNodesInVoxel));
  const ZCurve curve(box, bits);
  SpaceOrder order;
  order.voxels_ = int64_t{1} << bits;
  order.voxel_of_.resize(nodes);
  HETD_RETURN_IF_ERROR(ForEach(team, nodes, kChunkCells, [&](int64_t node) {
    order.voxel_of_[node] = curve.KeyOf(PointOf(points.data(), node));
  }));
  return order;
}

absl::StatusOr<LargeVector<int32_t>> SpaceOrder::SortNodes(Team& team) const {
  const auto key_of = [&](int64_t node, const auto& add) { add(voxel_of_[node]); };
  HETD_ASSIGN_OR_RETURN(Groups groups, GroupByKey(team, std::ssize(voxel_of_), voxels_, key_of));
  return std::move(groups.members);
}

absl::StatusOr<LargeVector<int32_t>> SpaceOrder::SortCells(Team& team,
                                                           absl::Span<const int32_t> nodes,
                                                           int64_t nodes_each) const {
  const auto key_of = [&](int64_t i, const auto& add) { add(voxel_of_[nodes[i * nodes_each]]); };
  HETD_ASSIGN_OR_RETURN(Groups groups,
                        GroupByKey(team, std::ssize(nodes) / nodes_each, voxels_, key_of));
  return std::move(groups.members);
}

}  // namespace hetd::fem
