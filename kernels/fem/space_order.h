// A mesher numbers cells and nodes as it makes them, which scatters neighbours all over memory.
// Every loop over such a mesh then waits for the cache, so the executor takes them in another
// order.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/parallel.h"

namespace hetd::fem {

// Whether the cells are many, and do not mostly share a node with one of the few before them. Here
// and below, `nodes` has `nodes_each` of each cell in turn.
bool AreScattered(absl::Span<const int32_t> nodes, int64_t nodes_each);

// That of a Z-order curve through a mesh's points.
class SpaceOrder {
 public:
  static absl::StatusOr<SpaceOrder> Of(Team& team, absl::Span<const double> points);

  absl::StatusOr<LargeVector<int32_t>> SortNodes(Team& team) const;
  // The nodes must be in range.
  absl::StatusOr<LargeVector<int32_t>> SortCells(Team& team, absl::Span<const int32_t> nodes,
                                                 int64_t nodes_each) const;

 private:
  SpaceOrder() = default;

  int64_t voxels_ = 0;
  LargeVector<int32_t> voxel_of_;  // For each node, by its place on the curve.
};

}  // namespace hetd::fem
