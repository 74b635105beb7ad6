#include "kernels/dense/cpu/band_loops.h"

#include <complex>
#include <tuple>

// Vectors are kept in arrays, so the targets of unknown width are out.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dense/cpu/band_loops.cc"
#include "hwy/foreach_target.h"
#include "kernels/dense/cpu/wide.h"

#ifndef HETD_BAND_TABLES
#define HETD_BAND_TABLES
namespace hetd::dense::cpu {
using BandTables = std::tuple<BandLoops<float>, BandLoops<double>, BandLoops<std::complex<float>>,
                              BandLoops<std::complex<double>>>;
}  // namespace hetd::dense::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace hetd::dense::cpu::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

template <typename T>
struct BlockReflections {
  using W = Wide<T>;
  using Vector = typename W::Vector;
  static constexpr int kColumns = 4;  // That go together, to hide the latency of their sums.

  static void Left(int64_t size, T tau, const T* v, T* a, int64_t stride) {
    for (int64_t col = 0; col < size; col += kColumns, a += kColumns * stride) {
      typename W::Dot dots[kColumns];
      UNROLLED for (auto& dot : dots) dot = W::NewDot();
      for (int64_t i = 0; i < size; i += W::kLanes) {
        const Vector part = W::Load(v + i);
        UNROLLED for (int j = 0; j < kColumns; ++j) dots[j].Add(part, W::Load(a + i + j * stride));
      }
      T weights[kColumns];
      UNROLLED for (int j = 0; j < kColumns; ++j) weights[j] = Mul(tau, dots[j].Total());
      for (int64_t i = 0; i < size; i += W::kLanes) {
        const Vector part = W::Load(v + i);
        UNROLLED for (int j = 0; j < kColumns; ++j) {
          T* const place = a + i + j * stride;
          W::Store(W::NegMulAdd(weights[j], part, W::Load(place)), place);
        }
      }
    }
  }

  static void Right(int64_t size, T tau, const T* v, T* a, int64_t stride) {
    for (int64_t row = 0; row < size; row += W::kLanes, a += W::kLanes) {
      Vector sums[kColumns];
      UNROLLED for (Vector& sum : sums) sum = W::Zero();
      for (int64_t col = 0; col < size; col += kColumns) {
        UNROLLED for (int j = 0; j < kColumns; ++j) sums[j] =
            W::MulAdd(v[col + j], W::Load(a + (col + j) * stride), sums[j]);
      }
      const Vector total = W::Add(W::Add(sums[0], sums[1]), W::Add(sums[2], sums[3]));
      const Vector weights = W::MulAdd(-tau, total, W::Zero());
      for (int64_t col = 0; col < size; col += kColumns) {
        UNROLLED for (int j = 0; j < kColumns; ++j) {
          T* const place = a + (col + j) * stride;
          W::Store(W::ConjMulAdd(v[col + j], weights, W::Load(place)), place);
        }
      }
    }
  }

  static T Dot(int64_t size, const T* x, const T* y) {
    auto dot = W::NewDot();
    int64_t i = 0;
    for (; i + W::kLanes <= size; i += W::kLanes) dot.Add(W::Load(x + i), W::Load(y + i));
    T sum = dot.Total();
    for (; i < size; ++i) sum += Mul(Conj(x[i]), y[i]);
    return sum;
  }
};

// Vᴴ z stays in registers between the two products. Their first and last rows meet only some of the
// reflectors, and are unrolled so that no zero is multiplied.
template <typename T>
struct StripReflection {
  using W = Wide<T>;
  using Vector = typename W::Vector;
  static constexpr int kGroup = kHas32Registers ? 8 : 4;
  static constexpr int kVectors = kParts<T> == 2 ? 1 : 3;
  static constexpr int64_t kWidth = kVectors * W::kLanes;
  using Sums = Vector[kGroup][kVectors];

  // For one row of z, which the reflectors [first, end) reach. Reflector j has v[j * step] there.
  static HWY_INLINE void Gather(int first, int end, const T* v, int64_t step, const T* z, Sums& w) {
    Vector row[kVectors];
    UNROLLED for (int i = 0; i < kVectors; ++i) row[i] = W::Load(z + i * W::kLanes);
    UNROLLED for (int j = 0; j < kGroup; ++j) {
      if (j < first || j >= end) continue;
      const T element = v[j * step];
      UNROLLED for (int i = 0; i < kVectors; ++i) w[j][i] = W::ConjMulAdd(element, row[i], w[j][i]);
    }
  }
  static HWY_INLINE void Spread(int first, int end, const T* v, int64_t step, T* z, const Sums& w) {
    Vector row[kVectors];
    UNROLLED for (int i = 0; i < kVectors; ++i) row[i] = W::Load(z + i * W::kLanes);
    UNROLLED for (int j = 0; j < kGroup; ++j) {
      if (j < first || j >= end) continue;
      const T element = v[j * step];
      UNROLLED for (int i = 0; i < kVectors; ++i) row[i] = W::NegMulAdd(element, w[j][i], row[i]);
    }
    UNROLLED for (int i = 0; i < kVectors; ++i) W::Store(row[i], z + i * W::kLanes);
  }

  static void Run(int64_t size, const T* v, T* z) {
    const int64_t step = size - 1, record = kGroup * (size + kGroup);
    Sums w;
    UNROLLED for (auto& sums : w) { UNROLLED for (Vector& sum : sums) sum = W::Zero(); }
    UNROLLED for (int r = 0; r < kGroup - 1; ++r) Gather(0, r + 1, v + r, step, z + r * kWidth, w);
    for (int64_t r = kGroup - 1; r < size; ++r) Gather(0, kGroup, v + r, step, z + r * kWidth, w);
    UNROLLED for (int r = 0; r < kGroup - 1; ++r)
        Gather(r + 1, kGroup, v + size + r, step, z + (size + r) * kWidth, w);

    const T* const t = v + kGroup * size;
    UNROLLED for (int j = 0; j < kGroup; ++j) {
      UNROLLED for (int k = j; k < kGroup; ++k) {
        const T element = t[j * kGroup + k];
        UNROLLED for (int i = 0; i < kVectors; ++i) w[j][i] =
            W::MulAdd(element, w[k][i], k == j ? W::Zero() : w[j][i]);
      }
    }

    UNROLLED for (int r = 0; r < kGroup - 1; ++r) Spread(0, r + 1, v + r, step, z + r * kWidth, w);
    for (int64_t r = kGroup - 1; r < size; ++r) {
      // The reflectors that will be applied next to these, and the rows that they add.
      __builtin_prefetch(v + record + r * kGroup);
      __builtin_prefetch(z + (size + kGroup) * kWidth + r * kWidth / 2, /*write=*/1);
      Spread(0, kGroup, v + r, step, z + r * kWidth, w);
    }
    UNROLLED for (int r = 0; r < kGroup - 1; ++r)
        Spread(r + 1, kGroup, v + size + r, step, z + (size + r) * kWidth, w);
  }
};

template <typename T>
BandLoops<T> BandTable() {
  return {BlockReflections<T>::Left, BlockReflections<T>::Right, BlockReflections<T>::Dot,
          StripReflection<T>::Run,   StripReflection<T>::kGroup, StripReflection<T>::kWidth};
}

void ListBandLoops(BandTables& tables) {
  tables = {BandTable<float>(), BandTable<double>(), BandTable<std::complex<float>>(),
            BandTable<std::complex<double>>()};
}

}  // namespace
}  // namespace hetd::dense::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::dense::cpu {

HWY_EXPORT(ListBandLoops);

template <typename T>
const BandLoops<T>& BandLoops<T>::Get() {
  static const BandLoops kTable = [] {
    BandTables tables;
    HWY_DYNAMIC_DISPATCH(ListBandLoops)(tables);
    return std::get<BandLoops>(tables);
  }();
  return kTable;
}

template struct BandLoops<float>;
template struct BandLoops<double>;
template struct BandLoops<std::complex<float>>;
template struct BandLoops<std::complex<double>>;

}  // namespace hetd::dense::cpu
#endif
