#include "kernels/dense/portable/matrix.h"

#include "base/status_macros.h"

namespace hetd::dense::portable {
namespace {

// Up to this many columns, reading a once for each beats padding c to a GEMM kernel's block.
constexpr int64_t kFewColumns = 4;

absl::Status Gemv(const Program& program, double alpha, const PlacedTile& a, const PlacedTile& b,
                  double beta, const PlacedTile& c) {
  return program.Run("gemv", CeilDiv(c.rows, kLanes) * c.cols, c.rows, c.cols, a.cols, alpha, a, b,
                     beta, c);
}

}  // namespace

absl::Status Gemm(const Program& program, double alpha, const PlacedTile& a, const PlacedTile& b,
                  double beta, const PlacedTile& c) {
  if (c.rows == 0 || c.cols == 0) return absl::OkStatus();
  // cᵀ = bᵀ aᵀ
  if (c.transposed) return Gemm(program, alpha, Transposed(b), Transposed(a), beta, Transposed(c));
  if (c.cols <= kFewColumns) return Gemv(program, alpha, a, b, beta, c);
  if (c.rows <= kFewColumns) {
    return Gemv(program, alpha, Transposed(b), Transposed(a), beta, Transposed(c));
  }
  if (auto* blas = program.blas()) {
    absl::Status status = blas->Gemm(alpha, a, b, beta, c);
    if (!absl::IsUnimplemented(status)) return status;
  }
  return program.Run("gemm", CeilDiv(c.rows, kGemmBlock) * CeilDiv(c.cols, kGemmBlock), c.rows,
                     c.cols, a.cols, alpha, a, b, beta, c);
}

absl::Status Trsm(const Program& program, Triangle triangle, const PlacedTile& t,
                  const PlacedTile& b) {
  if (t.rows <= kTriangle) {
    return program.Run("solve", CeilDiv(b.cols, kGroupSize / kTriangle), t.rows, b.cols,
                       triangle.upper, triangle.unit, t, b);
  }
  if (auto* blas = program.blas(); blas != nullptr && triangle.unit) {
    absl::Status status = blas->UnitTrsm(triangle.upper, t, b);
    if (!absl::IsUnimplemented(status)) return status;
  }
  const int64_t half = Halve(t.rows, kTriangle);
  const auto [left, right] = SplitColumns(t, half);
  const auto [t11, t21] = SplitRows(left, half);
  const auto [t12, t22] = SplitRows(right, half);
  const auto [b1, b2] = SplitRows(b, half);
  if (triangle.upper) {
    HETD_RETURN_IF_ERROR(Trsm(program, triangle, t22, b2));
    HETD_RETURN_IF_ERROR(Gemm(program, -1, t12, b2, 1, b1));
    return Trsm(program, triangle, t11, b1);
  }
  HETD_RETURN_IF_ERROR(Trsm(program, triangle, t11, b1));
  HETD_RETURN_IF_ERROR(Gemm(program, -1, t21, b1, 1, b2));
  return Trsm(program, triangle, t22, b2);
}

}  // namespace hetd::dense::portable
