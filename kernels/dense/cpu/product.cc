#include "kernels/dense/cpu/product.h"

#include <unistd.h>

#include <algorithm>

#include "base/status_macros.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/columns.h"
#include "kernels/dense/cpu/flat_product.h"
#include "kernels/dense/cpu/packing.h"
#include "kernels/dense/cpu/rough_product.h"
#include "kernels/dense/cpu/share.h"

namespace hetd::dense::cpu {
namespace {

constexpr int64_t kColumnsPackedAtOnce = 128;

template <typename T>
class Multiplier {
 public:
  using Real = RealOf<T>;
  static constexpr int64_t kAheadParts = Microkernels<Real>::kAheadParts;

  explicit Multiplier(const Product& product)
      : a_(Strided<T>::Of(product.a)),
        b_(Strided<T>::Of(product.b)),
        c_(Strided<T>::Of(product.c)),
        alpha_(As<T>(product.alpha)),
        beta_(As<T>(product.beta)),
        shape_(product.shape),
        packed_(reinterpret_cast<const Real*>(product.packed.data)),
        first_row_(packed_ != nullptr ? product.packed.first_row : 0) {}

  absl::Status Run(scheduler::Team* team) {
    const bool is_idle = a_.cols == 0 || alpha_ == T(0);
    const bool has_few = shape_ == kWhole && std::min(c_.rows, c_.cols) <= kMatrixVectorColumns;
    if (is_idle || has_few || std::imag(beta_) != 0) ScaleFirst();
    if (is_idle) return absl::OkStatus();
    if (has_few) {
      ByVectors();
      return absl::OkStatus();
    }
    const int64_t depth = EvenPart(a_.cols, kSliverBytes / sizeof(T), 1);
    const int64_t band = EvenPart(c_.cols, kBandColumns, width_);
    Arena arena;
    Real* const right = IsMirrored() ? nullptr : arena.Take<Real>(kParts<T> * depth * band);
    for (int64_t col = 0; col < c_.cols; col += band) {
      for (int64_t done = 0; done < a_.cols; done += depth) {
        HETD_RETURN_IF_ERROR(
            Pass({col, std::min(band, c_.cols - col), done, std::min(depth, a_.cols - done), right},
                 team));
      }
    }
    return absl::OkStatus();
  }

 private:
  // A part of b, and where it is packed, unless it is mirrored.
  struct Band {
    int64_t step() const { return kParts<T> * depth; }

    int64_t col, cols;
    int64_t done, depth;
    Real* packed;
  };
  // Where the slivers of some rows of a lie.
  struct Left {
    const Real* data;
    int64_t sliver_step;
    int64_t column_step;
  };
  // Where a sliver of b lies, and what will be wanted after it.
  struct Right {
    const Real* data;
    int64_t row_step;
    const Real* next;
  };

  // Whether b is aᵀ's first columns, as in Cholesky's updates, and can be read from a's packed
  // copy. There each of its steps lies on another cache line, which pays only if it fills that.
  bool IsMirrored() const {
    constexpr int64_t kLineBytes = 64;
    return kParts<T> == 1 && width_ * sizeof(T) == kLineBytes && packed_ != nullptr &&
           b_.data == a_.data && b_.row_stride == a_.col_stride && b_.col_stride == a_.row_stride &&
           b_.cols <= a_.rows && height_ % width_ == 0 && first_row_ % width_ == 0;
  }

  int64_t PackedStep() const { return kernels_.height * kParts<T> * a_.cols; }
  const Real* PackedSliver(const Band& band, int64_t row) const {
    return packed_ + (row + first_row_) / height_ * PackedStep() +
           kernels_.height * kParts<T> * band.done;
  }

  Right RightOf(const Band& band, int64_t col) const {
    if (band.packed != nullptr) {
      const Real* const sliver = band.packed + (col - band.col) * band.step();
      return {sliver, width_, sliver + width_ * band.step()};
    }
    const Real* const sliver = PackedSliver(band, col);
    const int64_t within = (col + first_row_) % height_;
    return {sliver + within, height_, sliver + PackedStep() + within * band.step()};
  }

  // The rows [first, end) of c's column that are within the shape.
  int64_t FirstRow(int64_t col) const { return shape_ == kLowerPart ? col : 0; }
  int64_t EndRow(int64_t col) const {
    return shape_ == kUpperPart ? std::min(col + 1, c_.rows) : c_.rows;
  }

  void ScaleFirst() {
    for (int64_t j = 0; j < c_.cols && beta_ != T(1); ++j) {
      for (int64_t i = FirstRow(j); i < EndRow(j); ++i) {
        c_(i, j) = beta_ == T(0) ? T(0) : Mul(beta_, c_(i, j));
      }
    }
    beta_ = 1;
  }

  void ByVectors() const {
    if (c_.cols <= c_.rows) {
      AddProducts(alpha_, a_, b_, c_);
    } else {
      AddProducts(alpha_, b_.Transposed(), a_.Transposed(), c_.Transposed());
    }
  }

  // Each vector after the first finds its part of the matrix in the first cache.
  static void AddProducts(T alpha, const Strided<T>& a, const Strided<T>& x, const Strided<T>& y) {
    constexpr int64_t kPartBytes = 32 << 10, kMinLines = 4;
    const bool by_rows = a.row_stride != 1;
    const int64_t lines = by_rows ? a.rows : a.cols, length = by_rows ? a.cols : a.rows;
    const bool is_plain = (by_rows ? x : y).row_stride == 1 && !x.conjugated;
    const int64_t each =
        y.cols > 1 && is_plain
            ? std::max<int64_t>(kPartBytes / (length * sizeof(T)) / kMinLines, 1) * kMinLines
            : lines;
    for (int64_t first = 0; first < lines; first += each) {
      const int64_t count = std::min(each, lines - first);
      for (int64_t j = 0; j < y.cols; ++j) {
        if (by_rows) {
          AddProduct(alpha, a.Rows(first, count), x.Cols(j, 1), y.Part(first, j, count, 1));
        } else {
          AddProduct(alpha, a.Cols(first, count), x.Part(first, j, count, 1), y.Cols(j, 1));
        }
      }
    }
  }

  absl::Status PackRight(const Band& band, scheduler::Team* team) const {
    const auto pack = [&](int64_t chunk) {
      const int64_t col = chunk * kColumnsPackedAtOnce;
      const int64_t cols = std::min(kColumnsPackedAtOnce, band.cols - col);
      PackRightSlivers(b_.Part(band.done, band.col + col, band.depth, cols),
                       std::imag(alpha_) != 0 ? alpha_ : T(1), width_,
                       band.packed + col * band.step(), width_ * band.step());
    };
    return Share(team, CeilDiv(band.cols, kColumnsPackedAtOnce),
                 kMoveWork * band.cols * band.step(), pack);
  }

  absl::Status Pass(const Band& band, scheduler::Team* team) const {
    if (band.packed != nullptr) HETD_RETURN_IF_ERROR(PackRight(band, team));
    // Slivers start where they did when a was packed, which may be above its first row.
    const int64_t first = (FirstRow(band.col) + first_row_) / height_ * height_ - first_row_;
    const int64_t end = EndRow(band.col + band.cols - 1);
    if (first >= end) return absl::OkStatus();
    const int64_t sliver_bytes = kernels_.height * band.step() * sizeof(Real);
    const int64_t most = std::clamp<int64_t>(BlockBytes() / sliver_bytes, 2, 16) * height_;
    const int64_t rows = EvenPart(end - first, most, height_);
    return Share(team, CeilDiv(end - first, rows),
                 2 * kParts<T> * (end - first) * band.cols * band.step(), [&](int64_t chunk) {
                   const int64_t row = first + chunk * rows;
                   MultiplyBlock(band, row, std::min(row + rows, end));
                 });
  }

  void MultiplyBlock(const Band& band, int64_t row, int64_t end) const {
    if (packed_ != nullptr) {
      MultiplySlivers(band, {PackedSliver(band, row), PackedStep(), kernels_.height}, row, end);
      return;
    }
    if constexpr (kParts<T> == 1) {
      if (a_.row_stride == 1 && c_.cols <= kUnpackedColumns) {
        const int64_t whole = end - (end - row) % kernels_.lanes;
        MultiplySlivers(band, {&a_(row, band.done), height_, a_.col_stride}, row, whole);
        row = whole;
        if (row == end) return;
      }
    }
    Arena arena;
    const int64_t step = kernels_.height * band.step();
    Real* const left = arena.Take<Real>(CeilDiv(end - row, height_) * step);
    PackLeftSlivers(a_.Part(row, band.done, end - row, band.depth), kernels_.height, left, step);
    MultiplySlivers(band, {left, step, kernels_.height}, row, end);
  }

  void MultiplySlivers(const Band& band, const Left& left, int64_t first, int64_t end) const {
    const Real alpha = std::imag(alpha_) != 0 ? 1 : std::real(alpha_);
    const Real beta = band.done == 0 ? std::real(beta_) : 1;
    for (int64_t col = band.col; col < band.col + band.cols; col += width_) {
      const Right right = RightOf(band, col);
      const int64_t last = std::min(col + width_, band.col + band.cols) - 1;
      const Real* sliver = left.data;
      // The first few products with this sliver of b fetch the next one.
      int64_t part = 0;
      for (int64_t row = first; row < end; row += height_, sliver += left.sliver_step) {
        const int64_t stop = std::min(row + height_, end);
        if (stop <= FirstRow(col) || row >= EndRow(last)) continue;
        const Real* const ahead =
            right.next + width_ * band.step() * std::min(part++, kAheadParts - 1) / kAheadParts;
        const int64_t reals = (stop - row) * kParts<T>;
        const int64_t vectors = stop - row == height_ ? vectors_ : CeilDiv(reals, kernels_.lanes);
        const auto multiply = kernels_.multiply[vectors - 1];
        if (reals == vectors * kernels_.lanes && last - col + 1 == width_ &&
            row >= FirstRow(last) && stop <= EndRow(col)) {
          multiply(band.step(), sliver, left.column_step, right.data, right.row_step, alpha, beta,
                   reinterpret_cast<Real*>(&c_(row, col)), kParts<T> * c_.col_stride, ahead);
          continue;
        }
        alignas(64) Real sums[Microkernels<Real>::kMaxElements];
        multiply(band.step(), sliver, left.column_step, right.data, right.row_step, alpha, 0, sums,
                 kernels_.height, ahead);
        for (int64_t j = col; j <= last; ++j) {
          const int64_t top = std::max(row, FirstRow(j)), bottom = std::min(stop, EndRow(j));
          if (top >= bottom) continue;
          MergeSums(sums + (j - col) * kernels_.height + (top - row) * kParts<T>,
                    (bottom - top) * kParts<T>, beta, reinterpret_cast<Real*>(&c_(top, j)));
        }
      }
    }
  }

  const Microkernels<Real>& kernels_ = Microkernels<Real>::Get();
  const int64_t height_ = kernels_.height / kParts<T>;
  const int64_t width_ = kernels_.width;
  const int64_t vectors_ = kernels_.height / kernels_.lanes;
  const Strided<T> a_, b_, c_;
  const T alpha_;
  T beta_;
  const Shape shape_;
  const Real* const packed_;
  const int64_t first_row_;
};

}  // namespace

int64_t BlockBytes() {
  static const int64_t kBytes =
      std::clamp(sysconf(_SC_LEVEL2_CACHE_SIZE), 256L << 10, 2L << 20) / 2;
  return kBytes;
}

absl::Status Multiply(const Product& product, scheduler::Team* team) {
  if (product.c.empty()) return absl::OkStatus();
  if (product.c.by_rows()) return Multiply(product.Transposed(), team);
  if (IsRough(product)) return MultiplyRough(KernelFor(product.rounding), product, team);
  if (IsFlat(product)) return MultiplyFlat(product, team);
  return WithType(product.c.type, [&]<typename T>(T) { return Multiplier<T>(product).Run(team); });
}

int64_t PackedElements(ElementType type, int64_t rows, int64_t cols, Rounding rounding) {
  if (rounding != Rounding::kExact)
    return RoughPackedElements(KernelFor(rounding), type, rows, cols);
  return WithType(type, [&]<typename T>(T) {
    return RoundUp(kParts<T> * rows, Microkernels<RealOf<T>>::Get().height) * cols;
  });
}

absl::Status PackLeft(const Block& a, std::byte* to, scheduler::Team* team, Rounding rounding) {
  if (rounding != Rounding::kExact) return PackRough(KernelFor(rounding), a, to, team);
  return WithType(a.type, [&]<typename T>(T) {
    constexpr int64_t kSlivers = 8;
    const int64_t height = Microkernels<RealOf<T>>::Get().height;
    const int64_t rows = kSlivers * height / kParts<T>, step = height * kParts<T> * a.cols;
    return Share(team, CeilDiv(a.rows, rows), kMoveWork * a.rows * a.cols, [&](int64_t chunk) {
      PackLeftSlivers(Strided<T>::Of(a.Rows(chunk * rows, std::min(rows, a.rows - chunk * rows))),
                      height, reinterpret_cast<RealOf<T>*>(to) + chunk * kSlivers * step, step);
    });
  });
}

}  // namespace hetd::dense::cpu
