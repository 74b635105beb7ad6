#include "kernels/dense/cpu/microkernels.h"

#include <algorithm>
#include <tuple>

// Vectors are kept in arrays, so the targets of unknown width are out.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dense/cpu/microkernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/backends/cpu/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::dense::cpu::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The sums, one step of a and one element of b fill 32 registers, or 16.
constexpr int kWidth = HWY_TARGET <= HWY_AVX3 || HWY_TARGET == HWY_NEON ? 8 : 4;
constexpr int kHigh = HWY_TARGET == HWY_SCALAR ? 2 : 3;
// A wide step hides the loop, and GCC spills sums when it interleaves several.
constexpr int kUnrolledSteps = kWidth == 8 ? 1 : 4;

template <typename Real>
struct Kernels {
  using Tag = hn::ScalableTag<Real>;
  using Vector = hn::Vec<Tag>;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag());
  static constexpr int64_t kLine = 64 / sizeof(Real);
  // At three lines a step, the processor's own prefetcher falls behind the second-level cache.
  static constexpr bool kFetchesAhead = kLanes == kLine;
  static constexpr int64_t kStepsAhead = 16;

  template <int kVectors>
  static HWY_INLINE void Step(const Real* a, int64_t a_step, const Real* b, int64_t b_step,
                              Vector (&sums)[kWidth][kVectors]) {
    Vector left[kVectors];
    UNROLLED for (int i = 0; i < kVectors; ++i) left[i] = hn::LoadU(Tag(), a + i * kLanes);
    if (kFetchesAhead) __builtin_prefetch(b + kStepsAhead * b_step);
    UNROLLED for (int j = 0; j < kWidth; ++j) {
      if (kFetchesAhead && j % kHigh == 0 && j / kHigh < kVectors)
        __builtin_prefetch(a + kStepsAhead * a_step + j / kHigh * kLanes);
      const Vector right = hn::Set(Tag(), b[j]);
      UNROLLED for (int i = 0; i < kVectors; ++i) sums[j][i] =
          hn::MulAdd(left[i], right, sums[j][i]);
    }
  }

  template <int kVectors>
  static HWY_INLINE void Clear(Vector (&sums)[kWidth][kVectors]) {
    UNROLLED for (auto& column : sums) {
      UNROLLED for (Vector& sum : column) sum = hn::Zero(Tag());
    }
  }

  template <int kVectors>
  static HWY_INLINE void FetchColumn(const Real* column) {
    UNROLLED for (int64_t i = 0; i < kVectors * kLanes; i += kLine)
        __builtin_prefetch(column + i, 1);
    __builtin_prefetch(column + kVectors * kLanes - 1, 1);
  }

  template <int kVectors>
  static void Multiply(int64_t depth, const Real* a, int64_t a_step, const Real* b, int64_t b_step,
                       Real alpha, Real beta, Real* c, int64_t c_step, const Real* ahead) {
    constexpr int kStepsForColumn = 8;
    Vector sums[kWidth][kVectors];
    Clear(sums);
    // c comes from memory. Asked for a column at a time, it leaves room for the misses on a.
    const Real* column = c;
    for (int j = 0; j < kWidth && depth >= kStepsForColumn; ++j, column += c_step) {
      FetchColumn<kVectors>(column);
      _Pragma("GCC unroll kUnrolledSteps") for (int p = 0; p < kStepsForColumn;
                                                ++p, a += a_step, b += b_step)
          Step(a, a_step, b, b_step, sums);
      depth -= kStepsForColumn;
    }
    for (constexpr int kSteps = Microkernels<Real>::kAheadParts; depth >= kSteps;
         depth -= kSteps, ahead += kWidth) {
      __builtin_prefetch(ahead, /*write=*/0, /*locality=*/2);
      _Pragma("GCC unroll kUnrolledSteps") for (int p = 0; p < kSteps;
                                                ++p, a += a_step, b += b_step)
          Step(a, a_step, b, b_step, sums);
    }
    for (; depth > 0; --depth, a += a_step, b += b_step) Step(a, a_step, b, b_step, sums);
    Finish(sums, alpha, beta, c, c_step);
  }

  template <int kVectors, bool kByColumns>
  static void MultiplyInPlace(int64_t depth, const Real* a, int64_t a_step, const Real* b,
                              int64_t b_step, Real alpha, Real beta, Real* c, int64_t c_step,
                              const Real* ahead) {
    Vector sums[kWidth][kVectors];
    Clear(sums);
    _Pragma("GCC unroll kUnrolledSteps") for (int64_t p = 0; p < depth; ++p, a += a_step) {
      __builtin_prefetch(kByColumns ? ahead + p + (p & (kWidth - 1)) * b_step : ahead + p * b_step,
                         /*write=*/0, /*locality=*/2);
      Vector left[kVectors];
      UNROLLED for (int i = 0; i < kVectors; ++i) left[i] = hn::LoadU(Tag(), a + i * kLanes);
      UNROLLED for (int j = 0; j < kWidth; ++j) {
        const Vector right = hn::Set(Tag(), kByColumns ? b[p + j * b_step] : b[p * b_step + j]);
        UNROLLED for (int i = 0; i < kVectors; ++i) sums[j][i] =
            hn::MulAdd(left[i], right, sums[j][i]);
      }
    }
    Finish(sums, alpha, beta, c, c_step);
  }

  template <int kVectors>
  static HWY_INLINE void Finish(const Vector (&sums)[kWidth][kVectors], Real alpha, Real beta,
                                Real* c, int64_t c_step) {
    const Vector scale = hn::Set(Tag(), alpha), keep = hn::Set(Tag(), beta);
    UNROLLED for (int j = 0; j < kWidth; ++j) {
      UNROLLED for (int i = 0; i < kVectors; ++i) {
        Real* const to = c + j * c_step + i * kLanes;
        const Vector old = beta == 0 ? hn::Zero(Tag()) : hn::Mul(keep, hn::LoadU(Tag(), to));
        hn::StoreU(hn::MulAdd(scale, sums[j][i], old), Tag(), to);
      }
    }
  }

  static void Solve(int64_t depth, const Real* t, Divisors divisors, Real* x, int64_t x_step,
                    Real* b, int64_t b_step) {
    UNROLLED for (int p = 0; p < kWidth; ++p) FetchColumn<kHigh>(b + p * b_step);
    Vector sums[kWidth][kHigh];
    Clear(sums);
    _Pragma("GCC unroll kUnrolledSteps") for (; depth > 0; --depth, x += x_step, t += kWidth)
        Step(x, x_step, t, kWidth, sums);
    UNROLLED for (int p = 0; p < kWidth; ++p) {
      UNROLLED for (int i = 0; i < kHigh; ++i) {
        Real* const place = b + p * b_step + i * kLanes;
        Vector unknown = hn::Sub(hn::LoadU(Tag(), place), sums[p][i]);
        const Vector diagonal = hn::Set(Tag(), t[p * kWidth + p]);
        if (divisors == Divisors::kReciprocals) unknown = hn::Mul(unknown, diagonal);
        if (divisors == Divisors::kThemselves) unknown = hn::Div(unknown, diagonal);
        hn::StoreU(unknown, Tag(), place);
        hn::StoreU(unknown, Tag(), x + p * x_step + i * kLanes);
        UNROLLED for (int j = p + 1; j < kWidth; ++j) {
          sums[j][i] = hn::MulAdd(unknown, hn::Set(Tag(), t[p * kWidth + j]), sums[j][i]);
        }
      }
    }
  }

  using SquareTag = hn::CappedTag<Real, kWidth>;
  static constexpr int kEdge = hn::MaxLanes(SquareTag());

  static HWY_INLINE void TransposeSquare(const Real* from, int64_t from_step, Real* to,
                                         int64_t to_step) {
    hn::Vec<SquareTag> lines[kEdge];
    UNROLLED for (int j = 0; j < kEdge; ++j) lines[j] =
        hn::LoadU(SquareTag(), from + j * from_step);
#if HWY_TARGET != HWY_SCALAR
    // Each round rotates the bits of an element's place by one.
    UNROLLED for (int round = 1; round < kEdge; round *= 2) {
      hn::Vec<SquareTag> dealt[kEdge];
      UNROLLED for (int j = 0; j < kEdge / 2; ++j) {
        dealt[j] = hn::ConcatEven(SquareTag(), lines[2 * j + 1], lines[2 * j]);
        dealt[kEdge / 2 + j] = hn::ConcatOdd(SquareTag(), lines[2 * j + 1], lines[2 * j]);
      }
      UNROLLED for (int j = 0; j < kEdge; ++j) lines[j] = dealt[j];
    }
#endif
    UNROLLED for (int i = 0; i < kEdge; ++i) hn::StoreU(lines[i], SquareTag(), to + i * to_step);
  }

  static void Transpose(const Real* from, int64_t from_step, int64_t rows, int64_t cols, Real* to,
                        int64_t to_step) {
    const int64_t whole_rows = rows / kEdge * kEdge, whole_cols = cols / kEdge * kEdge;
    // The side with the longer step is the one in memory, and is walked along its lines.
    if (from_step >= to_step) {
      for (int64_t j = 0; j < whole_cols; j += kEdge) {
        for (int64_t i = 0; i < whole_rows; i += kEdge) {
          TransposeSquare(from + i + j * from_step, from_step, to + j + i * to_step, to_step);
        }
      }
    } else {
      for (int64_t i = 0; i < whole_rows; i += kEdge) {
        for (int64_t j = 0; j < whole_cols; j += kEdge) {
          TransposeSquare(from + i + j * from_step, from_step, to + j + i * to_step, to_step);
        }
      }
    }
    for (int64_t j = whole_rows < rows ? 0 : whole_cols; j < cols; ++j) {
      for (int64_t i = j < whole_cols ? whole_rows : 0; i < rows; ++i) {
        to[j + i * to_step] = from[i + j * from_step];
      }
    }
  }

  template <int64_t kSize>
  static void DealAs(const Real* from, int64_t from_step, int64_t slivers, int64_t depth, Real* to,
                     int64_t to_step) {
    constexpr int64_t kAhead = 4;  // Columns, each on another page than the last.
    for (int64_t p = 0; p < depth; ++p, from += from_step, to += kSize) {
      const Real* const ahead = from + std::min(kAhead, depth - 1 - p) * from_step;
      for (int64_t s = 0; s < slivers; ++s) {
        UNROLLED for (int64_t i = 0; i < kSize; i += kLine)
            __builtin_prefetch(ahead + s * kSize + i);
        const hn::CappedTag<Real, kSize == kWidth ? kWidth : kLanes> tag;
        UNROLLED for (size_t i = 0; i < kSize; i += hn::MaxLanes(tag)) {
          hn::StoreU(hn::LoadU(tag, from + s * kSize + i), tag, to + s * to_step + i);
        }
      }
    }
  }

  static void Deal(const Real* from, int64_t from_step, int64_t slivers, int64_t size,
                   int64_t depth, Real* to, int64_t to_step) {
    (size == kWidth ? DealAs<kWidth> : DealAs<kHigh * kLanes>)(from, from_step, slivers, depth, to,
                                                               to_step);
  }

  static Microkernels<Real> Table() {
    return {kLanes,
            kHigh * kLanes,
            kWidth,
            {Multiply<1>, Multiply<2>, Multiply<kHigh>},
            {{MultiplyInPlace<1, false>, MultiplyInPlace<2, false>, MultiplyInPlace<kHigh, false>},
             {MultiplyInPlace<1, true>, MultiplyInPlace<2, true>, MultiplyInPlace<kHigh, true>}},
            Solve,
            Transpose,
            Deal};
  }
};

void ListMicrokernels(std::tuple<Microkernels<float>, Microkernels<double>>& tables) {
  tables = {Kernels<float>::Table(), Kernels<double>::Table()};
}

}  // namespace
}  // namespace hetd::dense::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::dense::cpu {

HWY_EXPORT(ListMicrokernels);

template <typename Real>
const Microkernels<Real>& Microkernels<Real>::Get() {
  static const Microkernels kTable = [] {
    std::tuple<Microkernels<float>, Microkernels<double>> tables;
    HWY_DYNAMIC_DISPATCH(ListMicrokernels)(tables);
    return std::get<Microkernels>(tables);
  }();
  return kTable;
}

template struct Microkernels<float>;
template struct Microkernels<double>;

}  // namespace hetd::dense::cpu
#endif
