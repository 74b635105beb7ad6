#include "kernels/dense/on_primitives.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"

namespace hetd::dense {
namespace {

constexpr int64_t kMaxBlasInteger = std::numeric_limits<int32_t>::max();

absl::Status TooLarge(const scheduler::Call& call, size_t tile, const char* what) {
  return absl::InvalidArgumentError(
      absl::StrCat(call.kernel->tiles[tile].name, " has a ", what, " above ", kMaxBlasInteger));
}

}  // namespace

absl::Status OnPrimitives::Start(const scheduler::Launch& launch, Body body) {
  absl::InlinedVector<PlacedBlock, 5> blocks(launch.tiles.size());
  for (size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = {Block::Of(launch.tiles[i]), launch.tiles[i].origin_col};
  }
  return StartOn(blocks, launch, body);
}

absl::Status OnPrimitives::StartOn(absl::Span<const Tile> tiles, const scheduler::Launch& launch,
                                   Body body) {
  const auto use = [&](Primitives& on) { body(tiles, launch.scalars, on); };
  return launch.device.info().is_host ? OnHost(launch, use) : OnDevice(launch, use);
}

absl::Status CheckStrides(const scheduler::Call& call) {
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const scheduler::Tile& tile = call.tile(i);
    if (tile.rect.cols > 1 && tile.buffer->stride() > kMaxBlasInteger) {
      return TooLarge(call, i, "stride");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFitsBlas(const scheduler::Call& call) {
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const scheduler::Rect& rect = call.tile(i).rect;
    if (std::max(rect.rows, rect.cols) > kMaxBlasInteger) return TooLarge(call, i, "size");
  }
  return CheckStrides(call);
}

void CheckPivots(Primitives& on, const PlacedBlock& factor, PivotRule rule) {
  const Block info = on.NewBlock(ElementType::kI32, 1, 1, 1);
  on.FindBadPivot(factor.Diagonal(), rule, info);
  on.Check(info, [origin = factor.origin_col, rule](int32_t bad) {
    return bad == 0 ? absl::OkStatus()
                    : BadPivot(origin + std::abs(bad) - 1, rule, /*is_finite=*/bad > 0);
  });
}

absl::Status BadPivot(int64_t col, PivotRule rule, bool is_finite) {
  const int64_t column = col + 1;
  if (!is_finite) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the pivot in column ", column,
        " is not finite: the matrix holds NaN or infinity, or the elimination overflowed"));
  }
  return absl::FailedPreconditionError(
      rule == kNonzero ? absl::StrCat("zero pivot in column ", column)
                       : absl::StrCat("the matrix is not positive definite: the pivot in column ",
                                      column, " is not above zero"));
}

}  // namespace hetd::dense
