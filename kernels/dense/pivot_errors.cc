#include "absl/strings/str_cat.h"
#include "kernels/dense/variants.h"

namespace hetd::dense {

absl::Status BadPivot(const scheduler::PlacedTile& a, int64_t col, bool is_zero) {
  const int64_t column = a.origin_col + col + 1;
  if (is_zero) return absl::FailedPreconditionError(absl::StrCat("zero pivot in column ", column));
  return absl::FailedPreconditionError(absl::StrCat(
      "the pivot in column ", column,
      " is not finite: the matrix holds NaN or infinity, or the elimination overflowed"));
}

absl::Status BadPivotIndex() {
  return absl::FailedPreconditionError("a pivot index names a row outside the matrix");
}

}  // namespace hetd::dense
