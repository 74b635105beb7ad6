#include "kernels/dense/portable/redo.h"

#include <algorithm>

#include "kernels/dense/portable/constants.h"
#include "kernels/dense/portable/leaves.h"

namespace hetd::dense::portable {
namespace {

constexpr int64_t kPanel = 128;
static_assert(kPanel <= kGroupSize);

int64_t GroupsFor(int64_t cols) { return CeilDiv(cols, kRedoColumns); }

}  // namespace

void RedoSolve(Launcher& launcher, const Block& doubtful, const Triangular& t, const Block& b,
               const Block& x) {
  launcher.Run(b, "substitute", GroupsFor(b.cols), Condition::IfSet(doubtful), b.rows, b.cols,
               t.upper, t.t, b, x);
}

void RedoLu(Launcher& launcher, const Block& doubtful, const Block& a,
            const std::optional<Pivots>& pivots) {
  const Condition condition = Condition::IfSet(doubtful);
  const Pivots passed = pivots.value_or(Pivots{doubtful});
  for (int64_t first = 0; first < a.cols; first += kPanel) {
    const int64_t end = std::min(first + kPanel, a.cols);
    std::optional<Pivots> own;
    if (pivots) own = {pivots->entries.Rows(first, end - first), pivots->first_row + first};
    FactorLuInGroup(launcher, condition, a.Part(first, first, a.rows - first, end - first), own);
    if (a.cols <= kPanel) return;
    launcher.Run(a, "update_lu", GroupsFor(a.cols), condition, a.rows, a.cols, first, end, a,
                 pivots.has_value(), passed.first_row, passed.entries);
  }
}

void RedoCholesky(Launcher& launcher, const Block& doubtful, const Block& a) {
  const Condition condition = Condition::IfSet(doubtful);
  for (int64_t first = 0; first < a.cols; first += kPanel) {
    const int64_t end = std::min(first + kPanel, a.cols);
    launcher.Run(a, "factor_cholesky_panel", 1, condition, a.cols, first, end, a);
    if (end == a.cols) return;
    launcher.Run(a, "update_cholesky", GroupsFor(a.cols - end), condition, a.cols, first, end, a);
  }
}

void RedoQr(Launcher& launcher, const Block& doubtful, const Block& a, const Block& tau) {
  const Condition condition = Condition::IfSet(doubtful);
  for (int64_t first = 0; first < a.cols; first += kPanel) {
    const int64_t end = std::min(first + kPanel, a.cols);
    FactorQrInGroup(launcher, condition, a.Part(first, first, a.rows - first, end - first),
                    tau.Rows(first, end - first));
    if (end == a.cols) return;
    launcher.Run(a, "update_qr", GroupsFor(a.cols - end), condition, a.rows, a.cols, first, end, a,
                 tau);
  }
}

}  // namespace hetd::dense::portable
