#include "kernels/dense/shapes.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "scheduler/operation/kernel.h"

namespace hetd::dense {
namespace {

using scheduler::Call;
using scheduler::ElementType;

constexpr int64_t kLimit = std::numeric_limits<int32_t>::max();

absl::Status TooLarge(const Call& call, size_t tile, const char* what) {
  return absl::InvalidArgumentError(
      absl::StrCat(call.kernel->tiles[tile].name, " has a ", what, " above ", kLimit));
}

absl::Status CheckStrides(const Call& call) {
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const scheduler::Tile& tile = call.tile(i);
    if (tile.rect.cols > 1 && tile.buffer->stride() > kLimit) return TooLarge(call, i, "stride");
  }
  return absl::OkStatus();
}

absl::Status WrongType(const Call& call, size_t tile, const char* wanted) {
  return absl::InvalidArgumentError(absl::StrCat(call.kernel->tiles[tile].name, " is ",
                                                 NameOf(call.tile(tile).type()), ", not ", wanted));
}

absl::Status CheckNumbers(const Call& call, size_t tile) {
  return IsReal(PartOf(call.tile(tile).type())) ? absl::OkStatus()
                                                : WrongType(call, tile, "f32, f64, cf32 or cf64");
}

ElementType WantedType(absl::string_view name, ElementType given, ElementType main) {
  if (name == "pivots" || name == "index" || name == "info") return ElementType::kI32;
  if ((name == "norm" || name == "rcond") && IsReal(given)) return given;
  if (name == "size" || name == "norm" || name == "rcond") return PartOf(main);
  if (name == "low") return IsComplex(main) ? ElementType::kComplexF32 : ElementType::kF32;
  return main;
}

}  // namespace

absl::Status CheckTypes(const Call& call) {
  const size_t first = call.kernel->tiles[0].name == absl::string_view("pivots") ? 1 : 0;
  HETD_RETURN_IF_ERROR(CheckNumbers(call, first));
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const ElementType given = call.tile(i).type();
    const ElementType wanted =
        WantedType(call.kernel->tiles[i].name, given, call.tile(first).type());
    if (given != wanted) return WrongType(call, i, NameOf(wanted));
  }
  return CheckStrides(call);
}

absl::Status CheckBlasTiles(const Call& call) {
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const scheduler::Rect& rect = call.tile(i).rect;
    if (rect.rows > kLimit || rect.cols > kLimit) return TooLarge(call, i, "size");
  }
  return CheckTypes(call);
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

absl::Status CheckCopy(Call& call) {
  HETD_RETURN_IF_ERROR(CheckNumbers(call, 0));
  HETD_RETURN_IF_ERROR(CheckNumbers(call, 1));
  if (IsComplex(call.tile(0).type()) != IsComplex(call.tile(1).type())) {
    return WrongType(call, 1, IsComplex(call.tile(0).type()) ? "cf32 or cf64" : "f32 or f64");
  }
  return CheckPair(call);
}

absl::Status CheckDot(const Call& call) {
  HETD_RETURN_IF_ERROR(CheckPair(call));
  return CheckShape(call, 2, 1, 1);
}

absl::Status CheckReduction(const Call& call) { return CheckShape(call, 1, 1, 1); }

absl::Status CheckArgmax(const Call& call) {
  HETD_RETURN_IF_ERROR(CheckShape(call, 0, call.tile(0).rows(), 1));
  return CheckReduction(call);
}

absl::Status CheckProduct(const Call& call) {
  HETD_RETURN_IF_ERROR(CheckShape(call, 1, call.tile(0).cols(), call.tile(1).cols()));
  return CheckShape(call, 2, call.tile(0).rows(), call.tile(1).cols());
}

absl::Status CheckGemm(Call& call) {
  const scheduler::Scalar beta = call.scalars[1];
  if (beta.real() == 0 && beta.imag() == 0) call.operands[2].access = scheduler::Access::kWrite;
  return CheckProduct(call);
}

absl::Status CheckTall(const Call& call) {
  const scheduler::Tile& a = call.tile(0);
  if (a.rows() >= a.cols()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(call.kernel->tiles[0].name, " is ", a.rows(),
                                                 " x ", a.cols(),
                                                 ", and needs at least as many rows as columns"));
}

absl::Status CheckDiagonal(const Call& call) {
  return CheckShape(call, 1, std::min(call.tile(0).rows(), call.tile(0).cols()), 1);
}

absl::Status CheckSystem(const Call& call, int rhs) {
  const int64_t n = call.tile(0).rows();
  HETD_RETURN_IF_ERROR(CheckShape(call, 0, n, n));
  return CheckShape(call, rhs, n, call.tile(rhs).cols());
}

}  // namespace hetd::dense
