#include "kernels/dense/cpu/rough_product.h"

#include <algorithm>
#include <complex>

#include "base/status_macros.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/packing.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/cpu/share.h"

namespace hetd::dense::cpu {
namespace {

// AMD's cores add in pipes of their own, and take two bf16 products wherever they take one in f32.
// Intel's share their ports between the adders and the multipliers, and gain from bf16 only by AMX.
bool IsAmd() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

// A complex product is a real one with twice the rows and twice the depth: see packing.h.
template <typename T>
class RoughSlivers {
 public:
  RoughSlivers(const RoughKernel& kernel, int64_t inner)
      : kernel_(kernel),
        depth(RoundUp(kParts<T> * inner, kernel.depth_multiple)),
        rows(kernel.height / kParts<T>),
        left_floats(kernel.left.packed_floats(depth)),
        right_floats(kernel.right.packed_floats(depth)) {}

  void PackLeft(const Strided<T>& a, float* to) const {
    Pack(kernel_.left, kernel_.height, a.cols, to,
         [&](float* plain) { PackLeftSlivers(a, kernel_.height, plain, 0); });
  }
  void PackRight(const Strided<T>& b, float* to) const {
    Pack(kernel_.right, kernel_.width, b.rows, to,
         [&](float* plain) { PackRightSlivers(b, T(1), kernel_.width, plain, 0); });
  }

 private:
  template <typename Copy>
  void Pack(const RoughKernel::Side& side, int64_t size, int64_t inner, float* to,
            const Copy& copy) const {
    Arena arena;
    auto* const plain = arena.Take<float>(size * depth);
    copy(plain);
    std::fill(plain + size * kParts<T> * inner, plain + size * depth, 0);
    side.pack(plain, depth, to);
  }

  const RoughKernel& kernel_;

 public:
  const int64_t depth;  // In real steps, with its padding.
  const int64_t rows;   // Of a sliver of a.
  const int64_t left_floats, right_floats;
};

template <typename T>
class RoughMultiplier {
 public:
  RoughMultiplier(const RoughKernel& kernel, const Product& product)
      : kernel_(kernel),
        slivers_(kernel, product.a.cols),
        left_(reinterpret_cast<const float*>(product.packed.data)),
        first_row_(product.packed.first_row),
        b_(Strided<T>::Of(product.b)),
        c_(Strided<T>::Of(product.c)),
        alpha_(As<float>(product.alpha)),
        is_lower_(product.shape == kLowerPart) {}

  absl::Status Run(scheduler::Team* team) const {
    const int64_t width = kernel_.width, height = slivers_.rows;
    const int64_t band = EvenPart(c_.cols, kBandColumns, width);
    const int64_t block =
        std::max<int64_t>(BlockBytes() / (slivers_.left_floats * sizeof(float)), 1);
    Arena arena;
    auto* const right = arena.Take<float>(band / width * slivers_.right_floats);
    for (int64_t col = 0; col < c_.cols; col += band) {
      const int64_t cols = std::min(band, c_.cols - col);
      HETD_RETURN_IF_ERROR(
          Share(team, CeilDiv(cols, width), kMoveWork * cols * b_.rows, [&](int64_t j) {
            slivers_.PackRight(b_.Cols(col + j * width, std::min(width, cols - j * width)),
                               right + j * slivers_.right_floats);
          }));
      const int64_t first = (first_row_ + (is_lower_ ? col : 0)) / height;
      const int64_t end = CeilDiv(first_row_ + c_.rows, height);
      if (first >= end) continue;
      HETD_RETURN_IF_ERROR(
          Share(team, CeilDiv(end - first, block), c_.rows * cols * b_.rows, [&](int64_t i) {
            for (int64_t j = 0; j * width < cols; ++j) {
              for (int64_t s = first + i * block; s < std::min(first + (i + 1) * block, end); ++s)
                Multiply(s, col + j * width, right + j * slivers_.right_floats);
            }
          }));
    }
    return absl::OkStatus();
  }

 private:
  // Slivers start where they did when a was packed, which may be above c's first row.
  void Multiply(int64_t sliver, int64_t col, const float* right) const {
    const int64_t row = sliver * slivers_.rows - first_row_, last = col + kernel_.width - 1;
    const int64_t end = std::min(row + slivers_.rows, c_.rows);
    if (end <= TopOf(col)) return;
    const float* const left = left_ + sliver * slivers_.left_floats;
    if (row >= TopOf(last) && end - row == slivers_.rows && last < c_.cols) {
      kernel_.multiply(slivers_.depth, left, right, alpha_, reinterpret_cast<float*>(&c_(row, col)),
                       kParts<T> * c_.col_stride);
      return;
    }
    alignas(64) float sums[RoughKernel::kMaxElements] = {};
    kernel_.multiply(slivers_.depth, left, right, alpha_, sums, kernel_.height);
    for (int64_t j = col; j <= std::min(last, c_.cols - 1); ++j) {
      const int64_t top = std::max(row, TopOf(j));
      if (top >= end) continue;
      MergeSums(sums + (j - col) * kernel_.height + (top - row) * kParts<T>,
                (end - top) * kParts<T>, 1.0F, reinterpret_cast<float*>(&c_(top, j)));
    }
  }

  int64_t TopOf(int64_t col) const { return is_lower_ ? col : 0; }

  const RoughKernel& kernel_;
  const RoughSlivers<T> slivers_;
  const float* const left_;
  const int64_t first_row_;
  const Strided<T> b_, c_;
  const float alpha_;
  const bool is_lower_;
};

template <typename Function>
auto WithSingleType(ElementType type, const Function& function) {
  return IsComplex(type) ? function(std::complex<float>{}) : function(float{});
}

}  // namespace

bool HasFastBf16() {
  return AmxBf16Kernel() != nullptr || (IsAmd() && Avx512Bf16Kernel() != nullptr);
}

const RoughKernel& KernelFor(Rounding rounding) {
  if (rounding != Rounding::kCoarse || !HasFastBf16()) return StrassenKernel(/*pairs=*/IsAmd());
  return AmxBf16Kernel() != nullptr ? *AmxBf16Kernel() : *Avx512Bf16Kernel();
}

int64_t RoughPackedElements(const RoughKernel& kernel, ElementType type, int64_t rows,
                            int64_t cols) {
  return WithSingleType(type, [&]<typename T>(T) {
    const RoughSlivers<T> slivers(kernel, cols);
    return CeilDiv(rows, slivers.rows) * slivers.left_floats / kParts<T>;
  });
}

absl::Status PackRough(const RoughKernel& kernel, const Block& a, std::byte* to,
                       scheduler::Team* team) {
  return WithSingleType(a.type, [&]<typename T>(T) {
    const RoughSlivers<T> slivers(kernel, a.cols);
    return Share(team, CeilDiv(a.rows, slivers.rows), kMoveWork * a.rows * a.cols, [&](int64_t i) {
      const int64_t row = i * slivers.rows;
      slivers.PackLeft(Strided<T>::Of(a.Rows(row, std::min(slivers.rows, a.rows - row))),
                       reinterpret_cast<float*>(to) + i * slivers.left_floats);
    });
  });
}

absl::Status MultiplyRough(const RoughKernel& kernel, const Product& product,
                           scheduler::Team* team) {
  return WithSingleType(
      product.c.type, [&]<typename T>(T) { return RoughMultiplier<T>(kernel, product).Run(team); });
}

}  // namespace hetd::dense::cpu
