#include "kernels/dense/portable/vector.h"

#include <algorithm>
#include <bit>

#include "base/status_macros.h"
#include "kernels/dense/portable/workspace.h"

namespace hetd::dense::portable {
namespace {

// The most elements that one work-item visits.
constexpr int64_t kSteps = 16;

int64_t PowerOfTwoAbove(int64_t size) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
}

// The patch is square where the shape allows, which reads whole memory transactions whether or not
// the tile is transposed. So the layout need not affect the order of a sum.
Blocking BlockingOf(const PlacedTile& tile) {
  const int64_t width = std::min<int64_t>(kLanes, PowerOfTwoAbove(tile.cols));
  const int64_t lanes_down = std::min(kGroupSize / width, PowerOfTwoAbove(tile.rows));
  const int64_t steps_down = std::min(kSteps, CeilDiv(tile.rows, lanes_down));
  return {.rows = tile.rows,
          .cols = tile.cols,
          .lanes_down = static_cast<int32_t>(lanes_down),
          .block_rows = lanes_down * steps_down,
          .block_cols = kGroupSize / lanes_down * (kSteps / steps_down)};
}

}  // namespace

absl::Status Apply(const Program& program, Map operation, double alpha, const PlacedTile& x,
                   const PlacedTile& y) {
  const Blocking blocking = BlockingOf(y);
  return program.Run("map", blocking.blocks(), operation, blocking, alpha, x, y);
}

absl::Status Reduce(const Program& program, Reduction reduction, PlacedTile x, const PlacedTile& y,
                    const PlacedTile& result) {
  Workspace workspace(program);
  Blocking blocking = BlockingOf(x);
  while (blocking.blocks() > 1) {
    HETD_ASSIGN_OR_RETURN(const PlacedTile partial,
                          workspace.NewTile(x.type, blocking.blocks(), 1));
    HETD_RETURN_IF_ERROR(
        program.Run("reduce", blocking.blocks(), reduction, blocking, x, y, partial));
    if (reduction == kDot) reduction = kSum;
    x = partial;
    blocking = BlockingOf(x);
  }
  HETD_RETURN_IF_ERROR(program.Run("reduce", 1, reduction, blocking, x, y, result));
  return workspace.Finish();
}

absl::Status Norm1(const Program& program, PlacedTile a, const PlacedTile& result) {
  Workspace workspace(program);
  do {
    Blocking blocking = BlockingOf(a);
    blocking.block_cols = kGroupSize / blocking.lanes_down;
    HETD_ASSIGN_OR_RETURN(const PlacedTile sums,
                          workspace.NewTile(a.type, blocking.blocks_down(), a.cols));
    HETD_RETURN_IF_ERROR(program.Run("sum_columns", blocking.blocks(), blocking, a, sums));
    a = sums;
  } while (a.rows > 1);
  HETD_RETURN_IF_ERROR(Reduce(program, kMax, a, a, result));
  return workspace.Finish();
}

absl::Status Argmax(const Program& program, const PlacedTile& x, const PlacedTile& index) {
  return program.Run("argmax", 1, x.rows, x, index);
}

}  // namespace hetd::dense::portable
