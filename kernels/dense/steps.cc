#include "kernels/dense/steps.h"

#include <cstdlib>

#include "kernels/dense/cpu/leaves.h"
#include "kernels/dense/host_block.h"

namespace hetd::dense {

Call Steps::Watch(int64_t k) const {
  const Tile top = Top(k, k, 1);
  return Inspect(top, [this, k, top](const absl::StatusOr<std::byte*>& address) {
    const PivotRule rule = form_ == Form::kTriangle ? kPositive : kNonzero;
    const int32_t bad =
        address.ok() ? cpu::FirstBadPivot(OnHostAt(top, *address).Diagonal(), rule) : 1;
    if (bad != 0) *attempt_.bad_column = Start(k) + std::abs(bad);
  });
}

}  // namespace hetd::dense
