#include "client/sdk/solve_tasks.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "hetd/dense.h"

namespace hetd::internal {
namespace {

using enum SolveMethod;

bool Overlap(const Tile& a, const Tile& b) {
  const auto meet = [](int64_t first, int64_t count, int64_t other_first, int64_t other_count) {
    return first < other_first + other_count && other_first < first + count;
  };
  const Tile::Region& p = a.region();
  const Tile::Region& q = b.region();
  return a.buffer_id() == b.buffer_id() && meet(p.row, p.rows, q.row, q.rows) &&
         meet(p.col, p.cols, q.col, q.cols);
}

// What QR factors.
Tile Tall(const Tile& a) { return a.rows() < a.cols() ? a.Transposed() : a; }

}  // namespace

std::optional<BufferSpec> System::ColumnFor(SolveMethod method, const Tile& a) {
  if (method == kLuNoPivot || method == kCholesky) return std::nullopt;
  if (method == kQr) return BufferSpec{a.type(), Tall(a).cols(), 1, {.name = "tau"}};
  return BufferSpec{ElementType::kI32, a.rows(), 1, {.name = "pivots"}};
}

absl::Status System::Check() const {
  const ElementType part = PartOf(a.type());
  const std::string shapes =
      absl::StrCat("a is ", a.rows(), " x ", a.cols(),
                   b ? absl::StrCat(" and b is ", b->rows(), " x ", b->cols()) : "");
  if (method == kQr && b && b->rows() != Tall(a).rows()) {
    return absl::InvalidArgumentError(
        absl::StrCat(shapes, ": b must have ", Tall(a).rows(), " rows"));
  }
  if (method != kQr && (a.rows() != a.cols() || (b && b->rows() != a.rows()))) {
    return absl::InvalidArgumentError(
        absl::StrCat(shapes, ": a must be square", b ? ", and b as tall" : ""));
  }
  if (part != ElementType::kF64 && (part != ElementType::kF32 || method == kMixed)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("a is %s, and %s takes %s", NameOf(a.type()), NameOf(method),
                        method == kMixed ? "f64 or cf64" : "f32, f64, cf32 or cf64"));
  }
  if (b && b->type() != a.type()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a is ", NameOf(a.type()), " and b is ", NameOf(b->type()), ": they must be of one type"));
  }
  if (method == kMixed && !b)
    return absl::InvalidArgumentError("a mixed solve leaves no factors to keep");
  if (method == kAuto && !b)
    return absl::InvalidArgumentError("an automatic solve leaves no factors to keep");
  return b && Overlap(a, *b) ? absl::InvalidArgumentError("a and b overlap") : absl::OkStatus();
}

Task System::Factor(int64_t tile) const {
  switch (method) {
    case kLuNoPivot:
      return TiledLuNoPivot(a, tile);
    case kCholesky:
      return TiledCholesky(a, tile);
    case kQr:
      return TiledQr(Tall(a), *column, tile);
    case kMixed:
      return TiledMixedSolve(a, *low, *column, *b, tile);
    default:
      return TiledLu(a, *column, tile);
  }
}

Task System::Solve(int64_t tile) const {
  switch (method) {
    case kLuNoPivot:
      return TiledLuNoPivotSolve(a, *b, tile);
    case kCholesky:
      return TiledCholeskySolve(a, *b, tile);
    case kQr:
      return a.rows() < a.cols() ? TiledLeastNorm(a.Adjoint(), column->Conjugated(), *b, tile)
                                 : TiledLeastSquares(a, *column, *b, tile);
    default:
      return TiledLuSolve(a, *column, *b, tile);
  }
}

Task System::Estimate(const Tile& norm, const Tile& rcond, int64_t tile) const {
  if (method == kCholesky) return TiledCholeskyRcond(a, norm, rcond, tile);
  if (method != kQr) return TiledLuRcond(low.value_or(a), norm, rcond, tile);
  return TiledTriangleRcond(Triangle::kUpper, Diagonal::kStored, Tall(a).Rows(0, Tall(a).cols()),
                            rcond, tile);
}

double System::flops() const {
  const auto m = static_cast<double>(Tall(a).rows()), n = static_cast<double>(Tall(a).cols());
  const double solve =
      b ? (method == kQr ? 4 * m - n : 2 * n) * n * static_cast<double>(b->cols()) : 0;
  const double parts = IsComplex(a.type()) ? 4 : 1;
  return (is_factored ? 0 : FactorFlops(method, a) + parts * 11 * n * n) + parts * solve;
}

bool System::IsSingularToWorkingPrecision(double rcond) const {
  const double roundoff = PartOf(a.type()) == ElementType::kF32 ? 0x1p-24 : 0x1p-53;
  // Without pivoting, the factors are those of a matrix that is further from `a`.
  return rcond < roundoff * (method == kLuNoPivot ? 16 * static_cast<double>(a.rows()) : 1);
}

}  // namespace hetd::internal
