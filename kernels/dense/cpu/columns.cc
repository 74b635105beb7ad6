#include "kernels/dense/cpu/columns.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <tuple>

#include "kernels/dense/cpu/arena.h"

// Vectors are kept in arrays, so the targets of unknown width are out.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dense/cpu/columns.cc"
#include "hwy/foreach_target.h"
#include "kernels/backends/cpu/lanes.h"

#ifndef HETD_COLUMN_TABLES
#define HETD_COLUMN_TABLES
namespace hetd::dense::cpu {

// y += a x, for an a stored by columns, and for one stored by rows. x and y have no gaps.
template <typename T>
struct ProductLoops {
  void (*by_columns)(const Strided<T>& a, const T* x, T* y);
  void (*by_rows)(const Strided<T>& a, const T* x, T* y);
};

using LoopTables =
    std::tuple<RealLoops<float>, RealLoops<double>, ProductLoops<float>, ProductLoops<double>,
               ProductLoops<std::complex<float>>, ProductLoops<std::complex<double>>>;

}  // namespace hetd::dense::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace hetd::dense::cpu::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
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
  while (best + lanes < rows &&
         hn::AllTrue(integers, hn::Lt(EliminateRows<0>(wide, column, 0, best, scale, u),
                                      hn::Set(integers, largest)))) {
    best += lanes;
  }
  while (best + 1 < rows &&
         hn::GetLane(EliminateRows<0>(narrow, column, 0, best, scale, u)) != largest) {
    ++best;
  }
  return best;
}

template <bool kSquares, typename D, typename T>
HWY_INLINE auto AddSize(D d, const T* x, T scale, hn::Vec<D> sums) {
  if (!kSquares) return hn::Add(sums, hn::Abs(hn::LoadU(d, x)));
  const auto scaled = hn::Mul(hn::LoadU(d, x), hn::Set(d, scale));
  return hn::MulAdd(scaled, scaled, sums);
}

template <bool kSquares, typename T>
T SumOfSizes(const T* x, int64_t size, T scale) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  auto even = hn::Zero(d), odd = hn::Zero(d);
  int64_t i = 0;
  for (; i + 2 * lanes <= size; i += 2 * lanes) {
    even = AddSize<kSquares>(d, x + i, scale, even);
    odd = AddSize<kSquares>(d, x + i + lanes, scale, odd);
  }
  T sum = hn::GetLane(hn::SumOfLanes(d, hn::Add(even, odd)));
  for (; i < size; ++i) sum += kSquares ? (scale * x[i]) * (scale * x[i]) : std::abs(x[i]);
  return sum;
}

template <typename T>
T SumOfMagnitudes(const T* x, int64_t size) {
  return SumOfSizes<false, T>(x, size, 1);
}

// A vector holds complex numbers as they lie in memory, so a product takes it as it is and again
// with each number's parts exchanged.
template <typename T>
struct MatrixVector {
  using Real = RealOf<T>;
  using Tag = hn::ScalableTag<Real>;
  using Vector = hn::Vec<Tag>;
  static constexpr bool kIsComplex = kParts<T> == 2;
  static constexpr int64_t kEach = hn::MaxLanes(Tag()) / kParts<T>;  // 0 if none fits.
  static constexpr int kLines = 4;                                   // That one pass takes.

  static HWY_INLINE Vector Load(const T* x) {
    return hn::LoadU(Tag(), reinterpret_cast<const Real*>(x));
  }
  static HWY_INLINE Vector Pairs(Real even, Real odd) {
    return hn::OddEven(hn::Set(Tag(), odd), hn::Set(Tag(), even));
  }
  static HWY_INLINE Real Total(Vector v) { return hn::GetLane(hn::SumOfLanes(Tag(), v)); }

  template <int kCols>
  static HWY_INLINE void AddColumns(const Strided<T>& a, const T* x, T* y) {
    const Real sign = kIsComplex && a.conjugated ? -1 : 1;
    Vector straight[kCols], crossed[kCols];
    for (int j = 0; j < kCols; ++j) {
      straight[j] = Pairs(std::real(x[j]), sign * std::real(x[j]));
      crossed[j] = Pairs(-sign * std::imag(x[j]), std::imag(x[j]));
    }
    const T* const data = a.data;
    const int64_t rows = a.rows, stride = a.col_stride;
    int64_t i = 0;
    for (; kEach > 0 && i + kEach <= rows; i += kEach) {
      Vector sum = Load(y + i);
      UNROLLED for (int j = 0; j < kCols; ++j) {
        const Vector column = Load(data + i + j * stride);
        sum = hn::MulAdd(column, straight[j], sum);
        if (kIsComplex) sum = hn::MulAdd(hn::Reverse2(Tag(), column), crossed[j], sum);
      }
      hn::StoreU(sum, Tag(), reinterpret_cast<Real*>(y + i));
    }
    for (; i < rows; ++i) {
      for (int j = 0; j < kCols; ++j) y[i] += Mul(a.Get(i, j), x[j]);
    }
  }

  template <int kRows>
  static HWY_INLINE void AddRows(const Strided<T>& a, const T* x, T* y) {
    Vector straight[kRows], crossed[kRows];
    for (int i = 0; i < kRows; ++i) straight[i] = crossed[i] = hn::Zero(Tag());
    int64_t j = 0;
    for (; kEach > 0 && j + kEach <= a.cols; j += kEach) {
      const Vector right = Load(x + j);
      UNROLLED for (int i = 0; i < kRows; ++i) {
        const Vector row = Load(a.data + i * a.row_stride + j);
        straight[i] = hn::MulAdd(row, right, straight[i]);
        if (kIsComplex) crossed[i] = hn::MulAdd(row, hn::Reverse2(Tag(), right), crossed[i]);
      }
    }
    for (int i = 0; i < kRows; ++i) {
      T sum;
      if constexpr (kIsComplex) {
        const Real sign = a.conjugated ? -1 : 1;
        sum = {Total(hn::Mul(straight[i], Pairs(1, -sign))),
               Total(hn::Mul(crossed[i], Pairs(1, sign)))};
      } else {
        sum = Total(straight[i]);
      }
      for (int64_t rest = j; rest < a.cols; ++rest) sum += Mul(a.Get(i, rest), x[rest]);
      y[i] += sum;
    }
  }

  static void ByColumns(const Strided<T>& a, const T* x, T* y) {
    int64_t j = 0;
    for (; j + kLines <= a.cols; j += kLines) AddColumns<kLines>(a.Cols(j, kLines), x + j, y);
    for (; j < a.cols; ++j) AddColumns<1>(a.Cols(j, 1), x + j, y);
  }

  static void ByRows(const Strided<T>& a, const T* x, T* y) {
    int64_t i = 0;
    for (; i + kLines <= a.rows; i += kLines) AddRows<kLines>(a.Rows(i, kLines), x, y + i);
    for (; i < a.rows; ++i) AddRows<1>(a.Rows(i, 1), x, y + i);
  }

  static ProductLoops<T> Table() { return {ByColumns, ByRows}; }
};

template <typename Real>
RealLoops<Real> RealTable() {
  return {Eliminate<0, Real>, SumOfMagnitudes<Real>, SumOfSizes<true, Real>};
}

void ListLoops(LoopTables& tables) {
  tables = {RealTable<float>(),
            RealTable<double>(),
            MatrixVector<float>::Table(),
            MatrixVector<double>::Table(),
            MatrixVector<std::complex<float>>::Table(),
            MatrixVector<std::complex<double>>::Table()};
}

}  // namespace
}  // namespace hetd::dense::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::dense::cpu {
namespace {

HWY_EXPORT(ListLoops);

const LoopTables& Tables() {
  static const LoopTables kTables = [] {
    LoopTables tables;
    HWY_DYNAMIC_DISPATCH(ListLoops)(tables);
    return tables;
  }();
  return kTables;
}

}  // namespace

template <typename Real>
const RealLoops<Real>& RealLoops<Real>::Get() {
  return std::get<RealLoops>(Tables());
}

template <typename T>
void AddProduct(T alpha, const Strided<T>& a, const Strided<T>& x, const Strided<T>& y) {
  const auto& loops = std::get<ProductLoops<T>>(Tables());
  Arena arena;
  const bool by_rows = a.col_stride == 1 && (a.row_stride != 1 || a.rows < a.cols);
  // Along a few long rows, it is quicker to scale the result.
  if (by_rows && alpha != T(1) && a.rows < a.cols) {
    T* const sums = arena.Take<T>(y.rows);
    std::fill_n(sums, y.rows, 0);
    AddProduct(T(1), a, x, {sums, y.rows, 1, 1, y.rows});
    for (int64_t i = 0; i < y.rows; ++i) y(i) += Mul(alpha, sums[i]);
    return;
  }
  const T* from = x.data;
  if (alpha != T(1) || x.row_stride != 1 || (kParts<T> == 2 && x.conjugated)) {
    T* const copy = arena.Take<T>(x.rows);
    for (int64_t i = 0; i < x.rows; ++i) copy[i] = alpha == T(1) ? x.Get(i) : Mul(alpha, x.Get(i));
    from = copy;
  }
  T* const to = y.row_stride == 1 ? y.data : arena.Take<T>(y.rows);
  for (int64_t i = 0; i < y.rows && to != y.data; ++i) to[i] = y(i);
  (by_rows ? loops.by_rows : loops.by_columns)(a, from, to);
  for (int64_t i = 0; i < y.rows && to != y.data; ++i) y(i) = to[i];
}

template struct RealLoops<float>;
template struct RealLoops<double>;
#define HETD_INSTANTIATE(T) \
  template void AddProduct(T, const Strided<T>&, const Strided<T>&, const Strided<T>&)
HETD_INSTANTIATE(float);
HETD_INSTANTIATE(double);
HETD_INSTANTIATE(std::complex<float>);
HETD_INSTANTIATE(std::complex<double>);

}  // namespace hetd::dense::cpu
#endif
