#include "kernels/dense/cpu/pass_loops.h"

#include <cmath>
#include <complex>
#include <tuple>

// Vectors are kept in arrays, so the targets of unknown width are out.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dense/cpu/pass_loops.cc"
#include "hwy/foreach_target.h"
#include "kernels/dense/cpu/wide.h"

#ifndef HETD_PASS_TABLES
#define HETD_PASS_TABLES
namespace hetd::dense::cpu {
using PassTables = std::tuple<PassLoops<float>, PassLoops<double>, PassLoops<std::complex<float>>,
                              PassLoops<std::complex<double>>>;
}  // namespace hetd::dense::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace hetd::dense::cpu::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

template <typename T>
struct Passes {
  using Real = RealOf<T>;
  using W = Wide<T>;
  using Tag = hn::ScalableTag<Real>;
  static constexpr int64_t kReals = hn::MaxLanes(Tag());
  static constexpr int kLines = PassLoops<T>::kLines;

  static HWY_INLINE Real Total(hn::Vec<Tag> x) { return hn::GetLane(hn::SumOfLanes(Tag(), x)); }

  static typename PassLoops<T>::Sums Survey(const T* x, int64_t size, Real* across, float* single) {
    const auto* const parts = reinterpret_cast<const Real*>(x);
    typename PassLoops<T>::Sums sums{};
    int64_t i = 0;
    if constexpr (kParts<T> == 1) {
      constexpr int64_t kAhead = 2048 / sizeof(T);
      auto moduli = hn::Zero(Tag()), squares = hn::Zero(Tag());
      for (; i + kReals <= size; i += kReals) {
        __builtin_prefetch(x + i + kAhead);
        const auto modulus = hn::Abs(hn::LoadU(Tag(), x + i));
        moduli = hn::Add(moduli, modulus);
        squares = hn::MulAdd(modulus, modulus, squares);
        hn::StoreU(hn::Add(hn::LoadU(Tag(), across + i), modulus), Tag(), across + i);
      }
      sums = {Total(moduli), Total(squares)};
    }
    for (; i < size; ++i) {
      const Real square = std::real(x[i]) * std::real(x[i]) + std::imag(x[i]) * std::imag(x[i]);
      const Real modulus =
          kParts<T> == 2 && std::isnormal(square) ? std::sqrt(square) : std::abs(x[i]);
      sums.moduli += modulus;
      sums.squares += square;
      across[i] += modulus;
    }
    if (single != nullptr) {
      for (i = 0; i < kParts<T> * size; ++i) single[i] = static_cast<float>(parts[i]);
    }
    return sums;
  }

  template <int kCols>
  static HWY_INLINE void DownColumns(const Strided<T>& a, const T* x, T* y, Real* sizes,
                                     int64_t ahead) {
    T factors[kCols];
    UNROLLED for (int j = 0; j < kCols; ++j) factors[j] = x[j];
    const T* const data = a.data;
    T* const pairs = reinterpret_cast<T*>(sizes);
    const int64_t rows = a.rows, stride = a.col_stride;
    int64_t i = 0;
    for (; i + W::kLanes <= rows; i += W::kLanes) {
      auto sum = W::Zero(), size = W::Load(pairs + i);
      UNROLLED for (int j = 0; j < kCols; ++j) {
        __builtin_prefetch(data + i + j * stride + ahead, /*write=*/0, /*locality=*/2);
        const auto part = W::Load(data + i + j * stride);
        sum = W::MulAdd(factors[j], part, sum);
        size = W::ScaleAdd(Abs1(factors[j]), W::Magnitudes(part), size);
      }
      W::Store(W::Add(sum, W::Load(y + i)), y + i);
      W::Store(size, pairs + i);
    }
    for (; i < rows; ++i) {
      T sum = 0;
      for (int j = 0; j < kCols; ++j) {
        sum += Mul(factors[j], a(i, j));
        sizes[kParts<T> * i] += Abs1(factors[j]) * Abs1(a(i, j));
      }
      y[i] += sum;
    }
  }

  static void Down(const Strided<T>& a, const T* x, T* y, Real* sizes, int64_t ahead) {
    if (a.cols == kLines) {
      DownColumns<kLines>(a, x, y, sizes, ahead);
      return;
    }
    for (int64_t j = 0; j < a.cols; ++j) DownColumns<1>(a.Cols(j, 1), x + j, y, sizes, ahead);
  }

  template <int kRows>
  static HWY_INLINE void AlongRows(const Strided<T>& a, const T* x, T* y, Real* sizes,
                                   int64_t ahead) {
    typename W::Dot sums[kRows], magnitudes[kRows];
    UNROLLED for (int i = 0; i < kRows; ++i) sums[i] = magnitudes[i] = W::NewDot();
    int64_t j = 0;
    for (; j + W::kLanes <= a.cols; j += W::kLanes) {
      const auto factor = W::Load(x + j), conjugate = W::Conjugate(factor);
      const auto size = W::SumOfParts(W::Magnitudes(factor));
      UNROLLED for (int i = 0; i < kRows; ++i) {
        __builtin_prefetch(a.data + i * a.row_stride + j + ahead, /*write=*/0, /*locality=*/2);
        const auto part = W::Load(a.data + i * a.row_stride + j);
        sums[i].Add(conjugate, part);
        magnitudes[i].Add(size, W::Magnitudes(part));
      }
    }
    UNROLLED for (int i = 0; i < kRows; ++i) {
      T sum = sums[i].Total();
      Real size = std::real(magnitudes[i].Total());
      for (int64_t rest = j; rest < a.cols; ++rest) {
        sum += Mul(a(i, rest), x[rest]);
        size += Abs1(a(i, rest)) * Abs1(x[rest]);
      }
      y[i] += sum;
      sizes[kParts<T> * i] += size;
    }
  }

  static void Along(const Strided<T>& a, const T* x, T* y, Real* sizes, int64_t ahead) {
    constexpr int kRows = kHas32Registers ? kLines / kParts<T> : kLines / 2 / kParts<T>;
    int64_t i = 0;
    for (; i + kRows <= a.rows; i += kRows)
      AlongRows<kRows>(a.Rows(i, kRows), x, y + i, sizes + kParts<T> * i, ahead);
    for (; i < a.rows; ++i) AlongRows<1>(a.Rows(i, 1), x, y + i, sizes + kParts<T> * i, ahead);
  }

  static PassLoops<T> Table() { return {Survey, Down, Along}; }
};

void ListPassLoops(PassTables& tables) {
  tables = {Passes<float>::Table(), Passes<double>::Table(), Passes<std::complex<float>>::Table(),
            Passes<std::complex<double>>::Table()};
}

}  // namespace
}  // namespace hetd::dense::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::dense::cpu {

HWY_EXPORT(ListPassLoops);

template <typename T>
const PassLoops<T>& PassLoops<T>::Get() {
  static const PassLoops kTable = [] {
    PassTables tables;
    HWY_DYNAMIC_DISPATCH(ListPassLoops)(tables);
    return std::get<PassLoops>(tables);
  }();
  return kTable;
}

template struct PassLoops<float>;
template struct PassLoops<double>;
template struct PassLoops<std::complex<float>>;
template struct PassLoops<std::complex<double>>;

}  // namespace hetd::dense::cpu
#endif
