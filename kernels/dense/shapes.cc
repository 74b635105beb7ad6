#include "kernels/dense/shapes.h"

#include <limits>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "scheduler/kernel.h"

namespace hetd::dense {
namespace {

using scheduler::Call;
using scheduler::ElementType;

constexpr int64_t kLimit = std::numeric_limits<int32_t>::max();

absl::Status TooLarge(const Call& call, size_t tile, const char* what) {
  return absl::InvalidArgumentError(
      absl::StrCat(call.kernel->tiles[tile].name, " has a ", what, " above ", kLimit));
}

}  // namespace

absl::Status CheckTypes(const Call& call, int index_tile) {
  const int first_real = index_tile == 0 ? 1 : 0;
  const ElementType real = call.tile(first_real).type();
  if (!IsReal(real)) {
    return absl::InvalidArgumentError(absl::StrCat(call.kernel->tiles[first_real].name, " is ",
                                                   NameOf(real), ", not f32 or f64"));
  }
  for (int i = 0; i < std::ssize(call.operands); ++i) {
    const ElementType wanted = i == index_tile ? ElementType::kI32 : real;
    if (call.tile(i).type() == wanted) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        call.kernel->tiles[i].name, " is ", NameOf(call.tile(i).type()), ", not ", NameOf(wanted)));
  }
  return absl::OkStatus();
}

absl::Status CheckStrides(const Call& call) {
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const scheduler::Tile& tile = call.tile(i);
    if (tile.rect.cols > 1 && tile.buffer->stride() > kLimit) return TooLarge(call, i, "stride");
  }
  return absl::OkStatus();
}

absl::Status CheckBlasTiles(const Call& call, int index_tile) {
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const scheduler::Rect& rect = call.tile(i).rect;
    if (rect.rows > kLimit || rect.cols > kLimit) return TooLarge(call, i, "size");
  }
  HETD_RETURN_IF_ERROR(CheckStrides(call));
  return CheckTypes(call, index_tile);
}

absl::Status CheckShape(const Call& call, int tile, int64_t rows, int64_t cols) {
  const scheduler::Tile& given = call.tile(tile);
  if (given.rows() == rows && given.cols() == cols) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(call.kernel->tiles[tile].name, " is ",
                                                 given.rows(), " x ", given.cols(), ", not ", rows,
                                                 " x ", cols));
}

absl::Status CheckPair(const Call& call) {
  return CheckShape(call, 1, call.tile(0).rows(), call.tile(0).cols());
}

absl::Status CheckDot(const Call& call) {
  HETD_RETURN_IF_ERROR(CheckPair(call));
  return CheckShape(call, 2, 1, 1);
}

absl::Status CheckReduction(const Call& call) { return CheckShape(call, 1, 1, 1); }

absl::Status CheckGemm(Call& call) {
  if (call.scalars[1].real() == 0) call.operands[2].access = scheduler::Access::kWrite;
  HETD_RETURN_IF_ERROR(CheckShape(call, 1, call.tile(0).cols(), call.tile(1).cols()));
  return CheckShape(call, 2, call.tile(0).rows(), call.tile(1).cols());
}

absl::Status CheckSystem(const Call& call, int rhs) {
  const int64_t n = call.tile(0).rows();
  HETD_RETURN_IF_ERROR(CheckShape(call, 0, n, n));
  return CheckShape(call, rhs, n, call.tile(rhs).cols());
}

}  // namespace hetd::dense
