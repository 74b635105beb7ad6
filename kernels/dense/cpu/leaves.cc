#include "kernels/dense/cpu/leaves.h"

#include <cmath>
#include <utility>

#include "kernels/dense/cpu/columns.h"
#include "kernels/dense/cpu/vectors.h"

namespace hetd::dense::cpu {
namespace {

template <typename T>
void Scale(T factor, T* x, int64_t size) {
  for (int64_t i = 0; i < size && factor != T(1); ++i) x[i] = Mul(factor, x[i]);
}

// As RealLoops::eliminate, for the rows from j down and the column j.
template <typename T>
int64_t EliminateColumn(const Strided<T>& a, int j, T scale) {
  const int64_t rows = a.rows - j;
  if constexpr (kParts<T> == 1) {
    return RealLoops<T>::Get().eliminate(&a(j, 0), a.col_stride, rows, j, scale, &a(0, j));
  } else {
    if (j > 0) {
      Scale(scale, &a(j, j - 1), rows);
      AddProduct(T(-1), a.Part(j, 0, rows, j), a.Part(0, j, j, 1), a.Part(j, j, rows, 1));
    }
    const T* const column = &a(j, j);
    int64_t best = 0;
    RealOf<T> largest = Abs1(column[0]);
    for (int64_t i = 1; i < rows && !std::isnan(largest); ++i) {
      if (Abs1(column[i]) <= largest) continue;
      largest = Abs1(column[i]);
      best = i;
    }
    return best;
  }
}

// Left-looking, so that each column costs one pass over the strip: dividing by a pivot is put off
// until the pass for the next column.
template <typename T>
void FactorLuAs(const Strided<T>& a, const std::optional<Pivots>& pivots) {
  T scale = 1;
  for (int j = 0; j < a.cols; ++j) {
    for (int k = 0; k < j; ++k) {
      for (int i = k + 1; i < j; ++i) a(i, j) -= Mul(a(i, k), a(k, j));
    }
    const int64_t row = j + EliminateColumn(a, j, scale);
    if (pivots) {
      Strided<int32_t>::Of(pivots->entries)(j) = static_cast<int32_t>(pivots->first_row + row + 1);
      for (int col = 0; col < a.cols; ++col) std::swap(a(j, col), a(row, col));
    }
    const T pivot = a(j, j);
    scale = HasReciprocal(pivot) ? T(1) / pivot : T(1);
    if (HasReciprocal(pivot) || pivot == T(0)) continue;
    for (int64_t i = j + 1; i < a.rows; ++i) a(i, j) /= pivot;
  }
  Scale(scale, &a(0, a.cols - 1) + a.cols, a.rows - a.cols);
}

// Turns the column x into R's element and a reflector's tail, and returns τ.
template <typename T>
T MakeReflector(T* x, int64_t size) {
  using Real = RealOf<T>;
  const auto squares = [&](Real scale) {
    return RealLoops<Real>::Get().sum_of_squares(reinterpret_cast<Real*>(x + 1),
                                                 kParts<T> * (size - 1), scale);
  };
  Real tail = squares(1);
  const Real scale = SafeScale(tail + std::norm(x[0]));
  if (scale != 1) tail = squares(scale);
  const T head = x[0] * scale;
  if (tail == 0 && std::imag(head) == 0) return 0;
  const Real beta = -std::copysign(std::sqrt(tail + std::norm(head)), std::real(head));
  Scale(T(scale), x + 1, size - 1);
  Scale(T(1) / (head - beta), x + 1, size - 1);
  x[0] = beta / scale;
  return (beta - head) / beta;
}

template <typename T>
void FactorQrAs(const Strided<T>& a, const Strided<T>& tau) {
  for (int64_t j = 0; j < a.cols; ++j) {
    const Strided<T> v = a.Part(j, j, a.rows - j, 1);
    tau(j) = MakeReflector(v.data, v.rows);
    if (tau(j) == T(0) || j + 1 == a.cols) continue;
    // rest -= conj(τ) v (vᴴ rest)
    const Strided<T> rest = a.Part(j, j + 1, v.rows, a.cols - j - 1);
    const T diagonal = std::exchange(v(0), T(1));
    T overlaps[kStripWidth] = {};
    AddProduct(T(1), rest.Transposed().Conjugated(), v, {overlaps, rest.cols, 1, 1, 1});
    for (int64_t k = 0; k < rest.cols; ++k) {
      T weight = -Conj(Mul(tau(j), overlaps[k]));
      AddProduct(T(1), v, {&weight, 1, 1, 1, 1}, rest.Cols(k, 1));
    }
    v(0) = diagonal;
  }
}

template <typename T>
void FactorCholeskyAs(const Strided<T>& a) {
  for (int64_t j = 0; j < a.cols; ++j) {
    const RealOf<T> pivot = std::real(a(j, j));
    a(j, j) = pivot > 0 ? std::sqrt(pivot) : pivot;
    if (!(pivot > 0)) continue;
    for (int64_t i = j + 1; i < a.rows; ++i) a(i, j) /= std::real(a(j, j));
    for (int64_t k = j + 1; k < a.cols; ++k) {
      for (int64_t i = k; i < a.rows; ++i) a(i, k) -= Mul(a(i, j), Conj(a(k, j)));
    }
  }
}

}  // namespace

void FactorLuStrip(const Block& a, const std::optional<Pivots>& pivots) {
  WithType(a.type, [&]<typename T>(T) { FactorLuAs(Strided<T>::Of(a), pivots); });
}

void FactorQrStrip(const Block& a, const Block& tau) {
  WithType(a.type, [&]<typename T>(T) { FactorQrAs(Strided<T>::Of(a), Strided<T>::Of(tau)); });
}

void FactorCholeskyCorner(const Block& a) {
  WithType(a.type, [&]<typename T>(T) { FactorCholeskyAs(Strided<T>::Of(a)); });
}

int32_t FirstBadPivot(const Block& diagonal, PivotRule rule) {
  return WithType(diagonal.type, [&]<typename T>(T) {
    for (int32_t j = 0; j < diagonal.rows; ++j) {
      const T pivot = Strided<T>::Of(diagonal)(j);
      if (!std::isfinite(std::real(pivot)) || !std::isfinite(std::imag(pivot))) return -j - 1;
      if (rule == kNonzero ? pivot == T(0) : std::real(pivot) <= 0) return j + 1;
    }
    return 0;
  });
}

}  // namespace hetd::dense::cpu
