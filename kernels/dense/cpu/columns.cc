#include "kernels/dense/cpu/columns.h"

#include <algorithm>
#include <cmath>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dense/cpu/columns.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::dense::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Updates the rows [row, row + Lanes(d)), and returns their magnitudes as integers. Those have the
// same order, with NaN above infinity, so the search needs no special case.
template <int kDone, typename D, typename T>
HWY_INLINE auto EliminateRows(D d, T* strip, int64_t stride, int64_t row, T scale, const T* u) {
  auto x = hn::LoadU(d, strip + kDone * stride + row);
  for (int k = 0; k < kDone; ++k) {
    auto multiplier = hn::LoadU(d, strip + k * stride + row);
    if (k == kDone - 1) {
      multiplier = hn::Mul(multiplier, hn::Set(d, scale));
      hn::StoreU(multiplier, d, strip + k * stride + row);
    }
    x = hn::NegMulAdd(multiplier, hn::Set(d, u[k]), x);
  }
  if (kDone > 0) hn::StoreU(x, d, strip + kDone * stride + row);
  return hn::BitCast(hn::RebindToSigned<D>(), hn::Abs(x));
}

template <int kDone, typename T>
int64_t Eliminate(T* strip, int64_t stride, int64_t rows, int done, T scale, const T* factors) {
  if constexpr (kDone + 1 < kStripWidth) {
    if (done > kDone) return Eliminate<kDone + 1>(strip, stride, rows, done, scale, factors);
  }
  T u[kStripWidth] = {};  // A copy that stores to the strip cannot alias, so it stays in registers.
  std::copy_n(factors, kDone, u);

  const hn::ScalableTag<T> wide;
  const hn::RebindToSigned<decltype(wide)> integers;
  const hn::CappedTag<T, 1> narrow;
  const auto lanes = static_cast<int64_t>(hn::Lanes(wide));

  // Only the run of rows with the largest magnitude is remembered, and searched at the end.
  const int64_t run = 16 * lanes;
  hwy::MakeSigned<T> largest = -1;
  int64_t best = 0;
  for (int64_t row = 0; row < rows;) {
    const int64_t first = row;
    const int64_t end = std::min(first + run, rows);
    auto tops = hn::Zero(integers);
    for (; row + lanes <= end; row += lanes) {
      tops = hn::Max(tops, EliminateRows<kDone>(wide, strip, stride, row, scale, u));
    }
    auto top = hn::GetLane(hn::MaxOfLanes(integers, tops));
    for (; row < end; ++row) {
      top = std::max(top, hn::GetLane(EliminateRows<kDone>(narrow, strip, stride, row, scale, u)));
    }
    if (top > largest) {
      largest = top;
      best = first;
    }
  }
  T* column = strip + kDone * stride;
  while (best + 1 < rows &&
         hn::GetLane(EliminateRows<0>(narrow, column, 0, best, scale, u)) != largest) {
    ++best;
  }
  return best;
}

template <typename T>
T Magnitudes(const T* x, int64_t size) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  auto sums = hn::Zero(d);
  int64_t i = 0;
  for (; i + lanes <= size; i += lanes) sums = hn::Add(sums, hn::Abs(hn::LoadU(d, x + i)));
  T sum = hn::GetLane(hn::SumOfLanes(d, sums));
  for (; i < size; ++i) sum += std::abs(x[i]);
  return sum;
}

int64_t EliminateF32(float* strip, int64_t stride, int64_t rows, int done, float scale,
                     const float* u) {
  return Eliminate<0>(strip, stride, rows, done, scale, u);
}
int64_t EliminateF64(double* strip, int64_t stride, int64_t rows, int done, double scale,
                     const double* u) {
  return Eliminate<0>(strip, stride, rows, done, scale, u);
}
float MagnitudesF32(const float* x, int64_t size) { return Magnitudes(x, size); }
double MagnitudesF64(const double* x, int64_t size) { return Magnitudes(x, size); }

}  // namespace
}  // namespace hetd::dense::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::dense {

HWY_EXPORT(EliminateF32);
HWY_EXPORT(EliminateF64);
HWY_EXPORT(MagnitudesF32);
HWY_EXPORT(MagnitudesF64);

int64_t EliminateColumn(float* strip, int64_t stride, int64_t rows, int done, float scale,
                        const float* u) {
  return HWY_DYNAMIC_DISPATCH(EliminateF32)(strip, stride, rows, done, scale, u);
}
int64_t EliminateColumn(double* strip, int64_t stride, int64_t rows, int done, double scale,
                        const double* u) {
  return HWY_DYNAMIC_DISPATCH(EliminateF64)(strip, stride, rows, done, scale, u);
}
float SumOfMagnitudes(const float* x, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(MagnitudesF32)(x, size);
}
double SumOfMagnitudes(const double* x, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(MagnitudesF64)(x, size);
}

}  // namespace hetd::dense
#endif
