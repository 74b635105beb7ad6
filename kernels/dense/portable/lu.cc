#include "kernels/dense/portable/lu.h"

#include <cstdlib>
#include <limits>

#include "base/status_macros.h"
#include "kernels/dense/portable/matrix.h"
#include "kernels/dense/portable/vector.h"
#include "kernels/dense/portable/workspace.h"
#include "kernels/dense/variants.h"

namespace hetd::dense::portable {
namespace {

// The widest panel that one group factors. All else in the recursion has the whole device.
constexpr int64_t kBaseColumns = 16;
static_assert(kBaseColumns <= kGroupSize);

absl::Status ExchangeRows(const Program& program, const Pivots& pivots, bool reverse,
                          const PlacedTile& a, const PlacedTile& fault) {
  return program.Run("exchange_rows", CeilDiv(a.cols, kExchangeColumns), a.rows, a.cols, a,
                     pivots.entries.rows, pivots.first_row, reverse, pivots.entries, fault);
}

// a₁ = L₁⁻¹ a₁, then a₂ -= L₂ a₁.
absl::Status Eliminate(const Program& program, const PlacedTile& panel, const PlacedTile& a) {
  const auto [l1, l2] = SplitRows(panel, panel.cols);
  const auto [a1, a2] = SplitRows(a, panel.cols);
  HETD_RETURN_IF_ERROR(Trsm(program, {.upper = false, .unit = true}, l1, a1));
  return Gemm(program, -1, l2, a1, 1, a2);
}

// The recursion of LAPACK's getrf2. `first_col` is the place of a in the whole panel.
absl::Status Factor(const Program& program, const PlacedTile& a,
                    const std::optional<Pivots>& pivots, int64_t first_col,
                    const PlacedTile& fault) {
  if (a.cols <= kBaseColumns) {
    const Pivots passed = pivots.value_or(Pivots{fault, 0});  // Any tile does if none is used.
    return program.Run("factor", 1, a.rows, static_cast<int32_t>(a.cols), a, pivots.has_value(),
                       passed.first_row, passed.entries, first_col, fault);
  }
  const int64_t half = Halve(a.cols, kBaseColumns);
  const auto [left, right] = SplitColumns(a, half);
  const PlacedTile a21 = SplitRows(left, half).second;
  const PlacedTile a22 = SplitRows(right, half).second;
  std::optional<Pivots> early;
  std::optional<Pivots> late;
  if (pivots) {
    const auto [top, bottom] = SplitRows(pivots->entries, half);
    early = {top, pivots->first_row};
    late = {bottom, pivots->first_row + half};
  }

  HETD_RETURN_IF_ERROR(Factor(program, left, early, first_col, fault));
  if (early) HETD_RETURN_IF_ERROR(ExchangeRows(program, *early, /*reverse=*/false, right, fault));
  HETD_RETURN_IF_ERROR(Eliminate(program, left, right));
  HETD_RETURN_IF_ERROR(Factor(program, a22, late, first_col + half, fault));
  if (late) HETD_RETURN_IF_ERROR(ExchangeRows(program, *late, /*reverse=*/false, a21, fault));
  return absl::OkStatus();
}

// Whether the back end's library has factored a. It works on a copy, so that a is untouched if it
// meets a pivot that it cannot be trusted with, and Factor can divide by that or name it.
absl::StatusOr<bool> FactorByLibrary(const Program& program, const PlacedTile& a,
                                     const std::optional<Pivots>& pivots) {
  backends::DeviceBlas* blas = program.blas();
  if (blas == nullptr || !blas->HasGetrf()) return false;
  Workspace workspace(program);
  HETD_ASSIGN_OR_RETURN(const PlacedTile copy, workspace.NewTile(a.type, a.rows, a.cols));
  HETD_ASSIGN_OR_RETURN(const PlacedTile chosen,
                        workspace.NewTile(scheduler::ElementType::kI32, a.cols, 1));
  HETD_ASSIGN_OR_RETURN(const PlacedTile fault, workspace.NewFault());
  HETD_RETURN_IF_ERROR(Apply(program, kCopy, 0, a, copy));
  HETD_RETURN_IF_ERROR(blas->Getrf(copy, pivots ? chosen.memory : nullptr));

  const double least = a.type == scheduler::ElementType::kF64 ? std::numeric_limits<double>::min()
                                                              : std::numeric_limits<float>::min();
  const Pivots passed = pivots.value_or(Pivots{fault, 0});
  HETD_RETURN_IF_ERROR(program.Run("adopt_pivots", CeilDiv(a.cols, kGroupSize), a.rows, a.cols,
                                   copy, least, pivots.has_value(), chosen, passed.first_row,
                                   passed.entries, fault));
  HETD_ASSIGN_OR_RETURN(const int32_t doubtful, workspace.ReadFault(fault));
  if (doubtful != 0) return false;
  HETD_RETURN_IF_ERROR(Apply(program, kCopy, 0, copy, a));
  HETD_RETURN_IF_ERROR(workspace.Finish());
  return true;
}

absl::Status CheckExchanges(Workspace& workspace, const PlacedTile& fault) {
  HETD_ASSIGN_OR_RETURN(const int32_t bad, workspace.ReadFault(fault));
  return bad == 0 ? absl::OkStatus() : BadPivotIndex();
}

}  // namespace

absl::Status Getrf(const Program& program, const PlacedTile& a,
                   const std::optional<Pivots>& pivots) {
  if (const absl::StatusOr<bool> done = FactorByLibrary(program, a, pivots); done.ok()) {
    if (*done) return absl::OkStatus();
  } else if (!absl::IsUnimplemented(done.status()) && !absl::IsResourceExhausted(done.status())) {
    return done.status();
  }
  Workspace workspace(program);
  HETD_ASSIGN_OR_RETURN(const PlacedTile fault, workspace.NewFault());
  HETD_RETURN_IF_ERROR(Factor(program, a, pivots, 0, fault));
  HETD_ASSIGN_OR_RETURN(const int32_t bad, workspace.ReadFault(fault));
  return bad == 0 ? absl::OkStatus() : BadPivot(a, std::abs(bad) - 1, /*is_zero=*/bad > 0);
}

absl::Status Laswp(const Program& program, const Pivots& pivots, bool reverse,
                   const PlacedTile& a) {
  Workspace workspace(program);
  HETD_ASSIGN_OR_RETURN(const PlacedTile fault, workspace.NewFault());
  HETD_RETURN_IF_ERROR(ExchangeRows(program, pivots, reverse, a, fault));
  return CheckExchanges(workspace, fault);
}

absl::Status LuUpdate(const Program& program, const PlacedTile& panel, const Pivots& pivots,
                      const PlacedTile& a) {
  Workspace workspace(program);
  HETD_ASSIGN_OR_RETURN(const PlacedTile fault, workspace.NewFault());
  HETD_RETURN_IF_ERROR(ExchangeRows(program, pivots, /*reverse=*/false, a, fault));
  HETD_RETURN_IF_ERROR(Eliminate(program, panel, a));
  return CheckExchanges(workspace, fault);
}

}  // namespace hetd::dense::portable
