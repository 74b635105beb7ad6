#include "kernels/dense/cpu/flat_product.h"

#include <algorithm>

#include "base/status_macros.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/packing.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/cpu/share.h"

namespace hetd::dense::cpu {
namespace {

template <typename Real>
class FlatMultiplier {
 public:
  explicit FlatMultiplier(const Product& product)
      : a_(Strided<Real>::Of(product.a)),
        b_(Strided<Real>::Of(product.b)),
        c_(Strided<Real>::Of(product.c)),
        alpha_(As<Real>(product.alpha)),
        beta_(As<Real>(product.beta)) {}

  absl::Status Run(scheduler::Team* team) const {
    // Down a column of b a pass reads consecutive lines. Along a row it has a page for each step.
    const int64_t depth = b_.row_stride == 1 ? kSliverBytes / sizeof(Real) : 96;
    const int64_t passes = CeilDiv(a_.cols, depth), step = kernels_.height * a_.cols;
    Arena arena;
    Real* const left = arena.Take<Real>(CeilDiv(a_.rows, kernels_.height) * step);
    HETD_RETURN_IF_ERROR(Share(team, passes, kMoveWork * a_.rows * a_.cols, [&](int64_t pass) {
      const int64_t done = pass * depth;
      PackSlivers(a_.Cols(done, std::min(depth, a_.cols - done)), kernels_.height,
                  left + done * kernels_.height, step);
    }));
    constexpr int64_t kUnit = 2 * kSliverMultiple;
    return ShareRanges(team, CeilDiv(c_.cols, kUnit), 2 * c_.rows * c_.cols * a_.cols,
                       [&](int64_t first, int64_t end) {
                         for (int64_t done = 0; done < a_.cols; done += depth) {
                           Pass(left, done, std::min(depth, a_.cols - done), first * kUnit,
                                std::min(end * kUnit, c_.cols));
                         }
                       });
  }

 private:
  void Pass(const Real* left, int64_t done, int64_t depth, int64_t first, int64_t end) const {
    const int64_t height = kernels_.height, width = kernels_.width;
    const bool by_columns = b_.row_stride == 1;
    // A row's slivers share cache lines, which they need not begin.
    const int64_t lead = by_columns ? width : 2 * 64 / sizeof(Real);
    for (int64_t col = first; col < end; col += width) {
      // The last sliver steps back to be whole, and its columns that are done already are dropped.
      const int64_t from = std::min(col, c_.cols - width);
      const bool wraps = col + lead >= end && done + depth < a_.cols;
      const Real* const ahead = wraps
                                    ? &b_(done + depth, std::max(first, col + lead - (end - first)))
                                    : &b_(done, std::min(col + lead, end - 1));
      const Real beta = done == 0 ? beta_ : 1;
      for (int64_t row = 0; row < c_.rows; row += height) {
        const int64_t rows = std::min(height, c_.rows - row);
        const int64_t vectors = CeilDiv(rows, kernels_.lanes);
        const auto multiply = kernels_.multiply_in_place[by_columns][vectors - 1];
        const Real* const sliver = left + row * a_.cols + done * height;
        const int64_t stride = by_columns ? b_.col_stride : b_.row_stride;
        if (from == col && rows == vectors * kernels_.lanes) {
          multiply(depth, sliver, height, &b_(done, col), stride, alpha_, beta, &c_(row, col),
                   c_.col_stride, ahead);
          continue;
        }
        alignas(64) Real sums[Microkernels<Real>::kMaxElements];
        multiply(depth, sliver, height, &b_(done, from), stride, alpha_, 0, sums, height, ahead);
        for (int64_t j = col; j < from + width; ++j) {
          MergeSums(sums + (j - from) * height, rows, beta, &c_(row, j));
        }
      }
    }
  }

  const Microkernels<Real>& kernels_ = Microkernels<Real>::Get();
  const Strided<Real> a_, b_, c_;
  const Real alpha_, beta_;
};

}  // namespace

bool IsFlat(const Product& product) {
  constexpr int64_t kMaxRows = 64, kMinSide = 32, kMaxPackedBytes = 16 << 20;
  const Block &a = product.a, &b = product.b, &c = product.c;
  return IsReal(c.type) && product.shape == kWhole && product.alpha != 0.0 &&
         c.rows > kMatrixVectorColumns && c.rows <= kMaxRows &&
         std::min(b.rows, b.cols) >= kMinSide && (b.row_stride == 1 || b.col_stride == 1) &&
         a.rows * a.cols * SizeOf(a.type) <= kMaxPackedBytes;
}

absl::Status MultiplyFlat(const Product& product, scheduler::Team* team) {
  return product.c.type == ElementType::kF32 ? FlatMultiplier<float>(product).Run(team)
                                             : FlatMultiplier<double>(product).Run(team);
}

}  // namespace hetd::dense::cpu
