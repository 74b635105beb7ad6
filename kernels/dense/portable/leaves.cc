#include "kernels/dense/portable/leaves.h"

#include <algorithm>

#include "kernels/dense/portable/constants.h"

namespace hetd::dense::portable {
namespace {

// From here on, one group takes longer over a column than two launches do.
constexpr int64_t kTall = 8192;

// The rows for each group, such that one group can join the findings of all.
int64_t HeightOfParts(const Block& a) {
  return std::max<int64_t>(4 * kGroupSize, CeilDiv(a.rows, kGroupSize));
}

}  // namespace

void FactorLuInGroup(Launcher& launcher, const Condition& condition, const Block& a,
                     const std::optional<Pivots>& pivots) {
  const Pivots passed = pivots.value_or(Pivots{a});  // Any block does if none is used.
  launcher.Run(a, "factor_lu", 1, condition, a.rows, static_cast<int32_t>(a.cols), a,
               pivots.has_value(), passed.first_row, passed.entries);
}

void FactorQrInGroup(Launcher& launcher, const Condition& condition, const Block& a,
                     const Block& tau) {
  const SafeSquares& safe = SafeSquaresOf(a.type);
  launcher.Run(a, "factor_qr", 1, condition, a.rows, static_cast<int32_t>(a.cols),
               Complex(safe.least, safe.most), Complex(safe.boost), a, tau);
}

void FactorLuLeaf(Launcher& launcher, const Block& a, const std::optional<Pivots>& pivots) {
  if (a.rows >= kTall && pivots) {
    if (const auto candidates = launcher.NewBlock(ElementType::kI32, kGroupSize, 1, a.count);
        candidates.ok()) {
      const int64_t height = HeightOfParts(a);
      const auto cols = static_cast<int32_t>(a.cols);
      for (int32_t k = -1; k < cols; ++k) {
        const int64_t groups = CeilDiv(a.rows - k - 1, height);
        launcher.Run(a, "eliminate", groups, a.rows, cols, k, height, a, *candidates);
        if (k + 1 == cols) break;
        launcher.Run(a, "choose_pivot", 1, cols, k + 1, a, groups, *candidates, pivots->first_row,
                     pivots->entries);
      }
      return;
    }
  }
  FactorLuInGroup(launcher, Condition::Always(a), a, pivots);
}

void FactorQrLeaf(Launcher& launcher, const Block& a, const Block& tau) {
  if (a.rows >= kTall) {
    const int64_t height = HeightOfParts(a);
    if (const auto sums =
            launcher.NewBlock(a.type, CeilDiv(a.rows, height) + 1, a.cols + 1, a.count);
        sums.ok()) {
      const auto cols = static_cast<int32_t>(a.cols);
      for (int32_t k = 0; k < cols; ++k) {
        const int64_t groups = CeilDiv(a.rows - k - 1, height);
        launcher.Run(a, "measure_reflector", groups, a.rows, cols, k, height, a, *sums);
        launcher.Run(a, "apply_reflector", groups, a.rows, cols, k, height, groups, *sums, a, tau);
      }
      return;
    }
  }
  FactorQrInGroup(launcher, Condition::Always(a), a, tau);
}

}  // namespace hetd::dense::portable
