// Strassen's quarters are not those of the whole matrices but of one pair of slivers: two register
// blocks down, two across, and half the depth. So his sums of operands are made once, in packing,
// and his sums of products in the first cache, while c passes through memory once as in any
// product.
//
// Winograd's pairs rest on a b + a' b' = (a + b')(a' + b) - a a' - b b', whose last two terms
// belong to a row and to a column, and are summed in packing. A processor with adders beside its
// multipliers keeps both busy with two steps in a pair for each plain one. The sums lose the digits
// of the smaller operand, so each sliver is scaled to elements of about 1.
#include <algorithm>
#include <cmath>

#include "kernels/dense/cpu/rough_kernels.h"

// Vectors are kept in arrays, so the targets of unknown width are out.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dense/cpu/strassen_kernels.cc"
#include "hwy/foreach_target.h"
#include "kernels/dense/cpu/wide.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::dense::cpu::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

constexpr int kProducts = 7;
constexpr int64_t kLineFloats = 16;
constexpr int64_t kHeader = kLineFloats;  // It holds the sliver's scale, or 0 if it is all zeros.
constexpr int64_t kTriple = 3;

// For each product, the signs of the quarters 11, 12, 21 and 22 in its operands and in the result.
using Signs = int[kProducts][4];
constexpr Signs kOfA = {{1, 0, 0, 1}, {0, 0, 1, 1},  {1, 0, 0, 0}, {0, 0, 0, 1},
                        {1, 1, 0, 0}, {-1, 0, 1, 0}, {0, 1, 0, -1}};
constexpr Signs kOfB = {{1, 0, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, -1}, {-1, 0, 1, 0},
                        {0, 0, 0, 1}, {1, 1, 0, 0}, {0, 0, 1, 1}};
constexpr Signs kInC = {{1, 0, 0, 1},  {0, 0, 1, -1}, {0, 1, 0, 1}, {1, 0, 1, 0},
                        {-1, 1, 0, 0}, {0, 0, 0, 1},  {1, 0, 0, 0}};

template <typename Vector>
HWY_INLINE Vector AddSigned(int sign, Vector x, Vector sum) {
  return sign == 0 ? sum : (sign > 0 ? hn::Add(sum, x) : hn::Sub(sum, x));
}

// Each of a sliver's seven operands has `kSize` elements for each step, after a first line of the
// sums that Winograd's pairs must subtract.
template <int64_t kSize, bool kIsLeft>
struct Operands {
  using Tag = hn::CappedTag<float, kSize>;
  using Vector = hn::Vec<Tag>;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag());

  static int64_t Each(int64_t depth) { return (depth / 2 + 1) * kSize; }
  static int64_t PackedFloats(int64_t depth) {
    return RoundUp(kHeader + kProducts * Each(depth), kLineFloats);
  }

  static float ScaleOf(const float* plain, int64_t count) {
    using W = Wide<float>;
    auto even = W::NewDot(), odd = W::NewDot();
    int64_t i = 0;
    for (; i + 2 * W::kLanes <= count; i += 2 * W::kLanes) {
      even.Add(W::Load(plain + i), W::Load(plain + i));
      odd.Add(W::Load(plain + i + W::kLanes), W::Load(plain + i + W::kLanes));
    }
    float squares = even.Total() + odd.Total();
    for (; i < count; ++i) squares += plain[i] * plain[i];
    const float typical = std::sqrt(squares / static_cast<float>(count));
    return std::isnormal(typical) ? std::ldexp(1.0F, std::ilogb(typical)) : typical;
  }

  static void Pack(const float* plain, int64_t depth, float* packed) {
    packed[0] = ScaleOf(plain, 2 * kSize * depth);
    if (packed[0] == 0) return;
    const Vector factor = hn::Set(Tag(), 1 / packed[0]);
    const int64_t deeper = kSize * depth, each = Each(depth);
    const int64_t quarters[4] = {0, kIsLeft ? deeper : kSize, kIsLeft ? kSize : deeper,
                                 deeper + kSize};
    for (int64_t lane = 0; lane < kSize; lane += kLanes) {
      Vector corrections[kProducts], firsts[kProducts];
      UNROLLED for (Vector& sum : corrections) sum = hn::Zero(Tag());
      for (int64_t triple = 0; triple < depth / 2; triple += kTriple) {
        UNROLLED for (int64_t p = 0; p < kTriple; ++p) {
          const float* const from = plain + 2 * kSize * (triple + p) + lane;
          Vector parts[4];
          UNROLLED for (int q = 0; q < 4; ++q) parts[q] =
              hn::Mul(factor, hn::LoadU(Tag(), from + quarters[q]));
          UNROLLED for (int m = 0; m < kProducts; ++m) {
            Vector sum = hn::Set(Tag(), -0.0F);
            UNROLLED for (int q = 0; q < 4; ++q) sum =
                AddSigned((kIsLeft ? kOfA : kOfB)[m][q], parts[q], sum);
            hn::StoreU(sum, Tag(), packed + kHeader + m * each + (triple + p + 1) * kSize + lane);
            if (p == 0) firsts[m] = sum;
            if (p == 1) corrections[m] = hn::NegMulAdd(firsts[m], sum, corrections[m]);
          }
        }
      }
      UNROLLED for (int m = 0; m < kProducts; ++m)
          hn::StoreU(corrections[m], Tag(), packed + kHeader + m * each + lane);
    }
  }
};

template <bool kPairs>
struct Strassen {
  using Tag = hn::ScalableTag<float>;
  using Vector = hn::Vec<Tag>;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag());
  // The sums, a pair of steps of a, and the pair's two factors with their b fill the registers.
  static constexpr int kHigh = 2;
  static constexpr int kWidth = kHas32Registers ? 8 : 4;
  static constexpr int64_t kHeight = kHigh * kLanes;
  using Left = Operands<kHeight, true>;
  using Right = Operands<kWidth, false>;
  using Sums = Vector[kWidth][kHigh];

  static HWY_INLINE Vector Load(const float* from) { return hn::LoadU(Tag(), from); }

  static HWY_INLINE void PlainStep(const float* a, const float* b, Sums& sums) {
    UNROLLED for (int j = 0; j < kWidth; ++j) {
      const Vector right = hn::Set(Tag(), b[j]);
      UNROLLED for (int i = 0; i < kHigh; ++i) sums[j][i] =
          hn::MulAdd(Load(a + i * kLanes), right, sums[j][i]);
    }
  }
  static HWY_INLINE void PairOfSteps(const float* a, const float* b, Sums& sums) {
    UNROLLED for (int j = 0; j < kWidth; ++j) {
      const Vector first = hn::Set(Tag(), b[j]), second = hn::Set(Tag(), b[kWidth + j]);
      UNROLLED for (int i = 0; i < kHigh; ++i) sums[j][i] =
          hn::MulAdd(hn::Add(Load(a + i * kLanes), second),
                     hn::Add(Load(a + kHeight + i * kLanes), first), sums[j][i]);
    }
  }

  static HWY_INLINE void Product(int64_t steps, const float* a, const float* b, float* to) {
    constexpr int64_t kAhead = 512;  // Floats of b, which comes from the third cache.
    Sums sums;
    UNROLLED for (int j = 0; j < kWidth; ++j) {
      UNROLLED for (int i = 0; i < kHigh; ++i) sums[j][i] =
          kPairs ? hn::Add(Load(a + i * kLanes), hn::Set(Tag(), b[j])) : hn::Zero(Tag());
    }
    a += kHeight;
    b += kWidth;
    for (; steps > 0; steps -= kTriple, a += kTriple * kHeight, b += kTriple * kWidth) {
      UNROLLED for (int i = 0; i < kTriple * kWidth; i += kLineFloats)
          __builtin_prefetch(b + kAhead + i);
      if (kPairs) {
        PairOfSteps(a, b, sums);
      } else {
        PlainStep(a, b, sums);
        PlainStep(a + kHeight, b + kWidth, sums);
      }
      PlainStep(a + 2 * kHeight, b + 2 * kWidth, sums);
    }
    UNROLLED for (int j = 0; j < kWidth; ++j) {
      UNROLLED for (int i = 0; i < kHigh; ++i)
          hn::Store(sums[j][i], Tag(), to + j * kHeight + i * kLanes);
    }
  }

  static void Multiply(int64_t depth, const float* a, const float* b, float alpha, float* c,
                       int64_t c_step) {
    if (a[0] == 0 || b[0] == 0) return;
    alignas(64) float products[kProducts][kWidth * kHeight];
    for (int m = 0; m < kProducts; ++m) {
      // c comes from memory, a few columns at a time.
      for (int j = 3 * m; j < std::min(3 * m + 3, 2 * kWidth); ++j) {
        UNROLLED for (int64_t i = 0; i < 2 * kHeight; i += kLineFloats)
            __builtin_prefetch(c + j * c_step + i, /*write=*/1, /*locality=*/2);
        __builtin_prefetch(c + j * c_step + 2 * kHeight - 1, /*write=*/1, /*locality=*/2);
      }
      Product(depth / 2, a + kHeader + m * Left::Each(depth), b + kHeader + m * Right::Each(depth),
              products[m]);
    }
    const Vector scale = hn::Set(Tag(), alpha * a[0] * b[0]);
    for (int j = 0; j < kWidth; ++j) {
      UNROLLED for (int64_t i = 0; i < kHeight; i += kLanes) {
        UNROLLED for (int q = 0; q < 4; ++q) {
          Vector sum = hn::Set(Tag(), -0.0F);
          UNROLLED for (int m = 0; m < kProducts; ++m) sum =
              AddSigned(kInC[m][q], hn::Load(Tag(), products[m] + j * kHeight + i), sum);
          float* const place = c + (j + q % 2 * kWidth) * c_step + q / 2 * kHeight + i;
          hn::StoreU(hn::MulAdd(scale, sum, Load(place)), Tag(), place);
        }
      }
    }
  }

  static RoughKernel Table() {
    return {2 * kHeight,
            2 * kWidth,
            2 * kTriple,
            {Left::PackedFloats, Left::Pack},
            {Right::PackedFloats, Right::Pack},
            Multiply};
  }
};

void ChooseStrassen(bool pairs, RoughKernel& kernel) {
  kernel = pairs ? Strassen<true>::Table() : Strassen<false>::Table();
}

}  // namespace
}  // namespace hetd::dense::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::dense::cpu {

HWY_EXPORT(ChooseStrassen);

const RoughKernel& StrassenKernel(bool pairs) {
  constexpr auto kChoose = [](bool with_pairs) {
    RoughKernel kernel{};
    HWY_DYNAMIC_DISPATCH(ChooseStrassen)(with_pairs, kernel);
    return kernel;
  };
  static const RoughKernel kKernels[] = {kChoose(false), kChoose(true)};
  return kKernels[pairs];
}

}  // namespace hetd::dense::cpu
#endif
