#include "kernels/dense/automatic/pivot_log.h"

#include <algorithm>
#include <cmath>

#include "kernels/dense/cpu/leaves.h"
#include "kernels/dense/cpu/strided.h"

namespace hetd::dense {
namespace {

constexpr int64_t kWindow = 48;

// Of Cholesky's diagonal, over its first element.
constexpr double kSmall = 0x1p-8, kModerate = 0x1p-4;

}  // namespace

void PivotLog::Add(const Block& diagonal) {
  if (bad_) return;
  const int64_t bad = std::abs(cpu::FirstBadPivot(diagonal, rule_));
  cpu::WithType(diagonal.type, [&]<typename T>(T) {
    const auto pivots = cpu::Strided<T>::Of(diagonal);
    for (int64_t i = 0; i < (bad > 0 ? bad - 1 : pivots.rows); ++i)
      sizes_.push_back(cpu::Abs1(pivots(i)));
    if (bad > 0) bad_ = std::real(pivots(bad - 1));
  });
}

double PivotLog::TypicalBefore(int64_t end) const {
  std::vector<double> some(sizes_.begin() + end - kWindow, sizes_.begin() + end);
  std::ranges::nth_element(some, some.begin() + kWindow / 2);
  return some[kWindow / 2];
}

// With singular values spread geometrically, GMRES stops paying once the last pivots are 11 bits
// below the first. A few small ones do no harm, and nor does an early fall that has levelled off.
bool PivotLog::IsHopeless() const {
  constexpr double kFatalBits = 11, kTellingBits = 2.5;
  const int64_t done = count(), before = done * 2 / 3;
  if (before < 2 * kWindow) return false;
  const double now = TypicalBefore(done), fallen = std::log2(TypicalBefore(kWindow) / now);
  const double slope = std::log2(TypicalBefore(before) / now) / static_cast<double>(done - before);
  // The last tenth of the pivots hardly falls.
  const auto falling = static_cast<double>(std::max<int64_t>(order_ * 9 / 10 - done, 0));
  return fallen > kTellingBits && fallen + std::max(slope, 0.0) * falling > kFatalBits;
}

bool PivotLog::ShowsIndefinite() const {
  return sizes_.empty() || bad_.value_or(0) < -kSmall * sizes_[0] * sizes_[0];
}

// Pivots that fail before half way pass f64's roundoff before the end, if they go on falling so. A
// sudden fall marks a rank. But little has been spent on a fifth of the columns, where a Gaussian
// process's kernel falls to its noise.
bool PivotLog::FavoursCholeskyInF64() const {
  constexpr int64_t kSuddenly = 8;
  if (count() <= order_ / 5) return true;
  const auto first_below = [&](double part) {
    return std::ranges::find_if(sizes_, [&](double size) { return size < part * sizes_[0]; }) -
           sizes_.begin();
  };
  const bool is_sudden =
      first_below(kSmall) < order_ && first_below(kSmall) - first_below(kModerate) < kSuddenly;
  return count() >= order_ / 2 && !is_sudden;
}

double PivotLog::Spread() const {
  const auto [least, most] = std::ranges::minmax(sizes_);
  return least / most;
}

}  // namespace hetd::dense
