#include "kernels/dense/automatic/measured_product.h"

#include <algorithm>

#include "base/status_macros.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/pass_loops.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/cpu/vectors.h"

namespace hetd::dense {
namespace {

using cpu::kParts;

// Some of the rows of a x. Each block of a comes from memory for the first column of x, and from
// the first cache for the others.
template <typename T>
class Stripe {
 public:
  using Real = cpu::RealOf<T>;
  using Loops = cpu::PassLoops<T>;
  static constexpr int64_t kRun = 4096 / sizeof(T);  // Of a block's lines.

  Stripe(const cpu::Strided<T>& a, const cpu::Strided<T>& x)
      : a_(a), x_(x), reals_(kParts<T> * a.rows * x.cols), all_(arena_.Take<Real>(4 * reals_)) {
    std::fill_n(all_, 4 * reals_, 0);
  }

  void Multiply() {
    constexpr int64_t kLines = Loops::kLines, kPlainColumns = 16 * kLines;
    const Loops& loops = Loops::Get();
    const bool by_rows = a_.row_stride != 1;
    const int64_t step = by_rows ? kRun : kLines;
    for (int64_t col = 0; col < a_.cols; col += step) {
      const auto block = a_.Cols(col, std::min(step, a_.cols - col));
      const bool is_last = col + step >= a_.cols;
      // Along the rows, the next stripe follows the end of this one.
      const int64_t ahead =
          !by_rows ? kLines * a_.col_stride : (is_last ? kLines * a_.row_stride - col : kRun);
      for (int64_t j = 0; j < x_.cols; ++j) {
        const int64_t place = kParts<T> * a_.rows * j;
        (by_rows ? loops.along : loops.down)(
            block, &x_(col, j), reinterpret_cast<T*>(recent() + place), sizes() + place, ahead);
      }
      if (by_rows || is_last || (col + step) % kPlainColumns == 0) Carry();
    }
  }

  void Store(const cpu::Strided<T>& y, const cpu::Strided<Real>& to) const {
    for (int64_t j = 0, k = 0; j < y.cols; ++j) {
      auto* const parts = reinterpret_cast<Real*>(&y(0, j));
      for (int64_t i = 0; i < y.rows; ++i, k += kParts<T>) {
        for (int64_t p = 0; p < kParts<T>; ++p)
          parts[kParts<T> * i + p] = total()[k + p] + lost()[k + p];
        to(i, j) = sizes()[k] / 2 + sizes()[k + kParts<T> - 1] / 2;
      }
    }
  }

 private:
  // Moves the recent sums into the totals, by Knuth's sum that also gives its rounding error.
  void Carry() {
    Real* __restrict const from = recent(), * __restrict const to = total(), * __restrict const errors = lost();
    for (int64_t i = 0; i < reals_; ++i) {
      const Real sum = to[i] + from[i], taken = sum - to[i];
      errors[i] += (to[i] - (sum - taken)) + (from[i] - taken);
      to[i] = sum;
      from[i] = 0;
    }
  }

  Real* recent() const { return all_; }
  Real* sizes() const { return all_ + reals_; }
  Real* total() const { return all_ + 2 * reals_; }
  Real* lost() const { return all_ + 3 * reals_; }

  const cpu::Strided<T> a_, x_;
  const int64_t reals_;
  cpu::Arena arena_;
  Real* const all_;
};

}  // namespace

absl::Status MultiplyAndMeasure(const Block& a, const Block& x, const Block& y, const Block& sizes,
                                scheduler::Team& team) {
  if (a.conjugated) {
    cpu::Arena arena;
    const Block conjugate = arena.TakeBlock(x.type, x.rows, x.cols);
    cpu::Convert(x.Conjugated(), conjugate);
    HETD_RETURN_IF_ERROR(MultiplyAndMeasure(a.Conjugated(), conjugate, y, sizes, team));
    cpu::Convert(y.Conjugated(), y);
    return absl::OkStatus();
  }
  return cpu::WithType(a.type, [&]<typename T>(T) {
    const int64_t height = a.row_stride == 1 ? Stripe<T>::kRun : cpu::PassLoops<T>::kLines;
    return cpu::Share(
        &team, CeilDiv(a.rows, height), cpu::kMoveWork / 4 * a.rows * a.cols, [&](int64_t i) {
          const int64_t row = i * height, rows = std::min(height, a.rows - row);
          Stripe<T> stripe(cpu::Strided<T>::Of(a.Rows(row, rows)), cpu::Strided<T>::Of(x));
          stripe.Multiply();
          stripe.Store(cpu::Strided<T>::Of(y.Rows(row, rows)),
                       cpu::Strided<cpu::RealOf<T>>::Of(sizes.Rows(row, rows)));
        });
  });
}

}  // namespace hetd::dense
