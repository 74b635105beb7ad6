#include "kernels/dense/cpu/factor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "kernels/dense/cpu/columns.h"

namespace hetd::dense {
namespace {

using cpu::Matrix;

// Libraries' TRSM runs at a fraction of their GEMM's speed, so it gets only triangles this small.
constexpr int64_t kLibraryTriangle = 32;

// About half, and a whole number of strips if possible.
int64_t Half(int64_t size) {
  return size <= kStripWidth ? size / 2 : (size / 2 + kStripWidth - 1) / kStripWidth * kStripWidth;
}

template <typename T>
std::optional<Breakdown> Check(T pivot, int64_t col) {
  if (pivot != 0 && std::isfinite(pivot)) return std::nullopt;
  return Breakdown{col, pivot == 0};
}

template <typename T>
bool HasReciprocal(T x) {
  return std::abs(x) >= std::numeric_limits<T>::min();
}

// Substitution that divides, for a diagonal whose reciprocals would overflow.
template <typename T>
void Substitute(bool upper, Matrix<T> t, Matrix<T> b) {
  for (int64_t col = 0; col < b.cols; ++col) {
    for (int64_t step = 0; step < t.rows; ++step) {
      const int64_t k = upper ? t.rows - 1 - step : step;
      const T x = b(k, col) /= t(k, k);
      for (int64_t i = upper ? 0 : k + 1; i < (upper ? k : t.rows); ++i) b(i, col) -= t(i, k) * x;
    }
  }
}

// Left-looking, so that each column costs one pass over the strip: dividing by a pivot is put off
// until the pass for the next column.
template <typename T>
std::optional<Breakdown> FactorStrip(Matrix<T> a, absl::Span<int32_t> exchanges) {
  T scale = 1;
  for (int j = 0; j < a.cols; ++j) {
    for (int k = 0; k < j; ++k) {
      for (int i = k + 1; i < j; ++i) a(i, j) -= a(i, k) * a(k, j);
    }
    const int64_t row = j + EliminateColumn(&a(j, 0), a.stride, a.rows - j, j, scale, &a(0, j));
    exchanges[j] = static_cast<int32_t>(row);
    for (int col = 0; col < a.cols; ++col) std::swap(a(j, col), a(row, col));

    const T pivot = a(j, j);
    if (const auto breakdown = Check(pivot, j)) return breakdown;
    scale = 1 / pivot;
    if (!HasReciprocal(pivot)) {
      for (int64_t i = j + 1; i < a.rows; ++i) a(i, j) /= pivot;
      scale = 1;
    }
  }
  T* last = &a(0, a.cols - 1);
  for (int64_t i = a.cols; i < a.rows; ++i) last[i] *= scale;
  return std::nullopt;
}

}  // namespace

template <typename T>
void CpuFactor<T>::Exchange(absl::Span<const int32_t> exchanges, bool reverse, Matrix a) {
  const auto count = static_cast<int64_t>(exchanges.size());
  const int32_t* other = exchanges.data();
  if (a.transposed) {
    for (int64_t step = 0; step < count; ++step) {
      const int64_t j = reverse ? count - 1 - step : step;
      if (other[j] != j) std::swap_ranges(&a(j, 0), &a(j, 0) + a.cols, &a(other[j], 0));
    }
    return;
  }
  // The far rows are a cache miss each, which no hardware prefetcher foresees.
  for (int64_t col = 0; col < a.cols; ++col) {
    T* column = &a(0, col);
    const T* ahead = &a(0, std::min(col + 1, a.cols - 1));
    for (int64_t step = 0; step < count; ++step) {
      const int64_t j = reverse ? count - 1 - step : step;
      __builtin_prefetch(ahead + other[j], /*write=*/1);
      std::swap(column[j], column[other[j]]);
    }
  }
}

template <typename T>
void CpuFactor<T>::Solve(bool upper, bool unit, Matrix t, Matrix b) const {
  const int64_t n = t.rows;
  if (n > kLibraryTriangle) {
    // The part that is solved first is the top of a lower triangle, and the bottom of an upper one.
    const int64_t top = Half(n);
    const auto [first, count] = upper ? std::pair(top, n - top) : std::pair(int64_t{0}, top);
    const int64_t rest = upper ? 0 : top;
    Solve(upper, unit, t.Block(first, first, count, count), b.Rows(first, count));
    blas_.Gemm<T>(-1, t.Block(rest, first, n - count, count), b.Rows(first, count), 1,
                  b.Rows(rest, n - count));
    Solve(upper, unit, t.Block(rest, rest, n - count, n - count), b.Rows(rest, n - count));
    return;
  }
  for (int64_t k = 0; k < n && !unit; ++k) {
    if (!HasReciprocal(t(k, k))) return Substitute(upper, t, b);
  }
  blas_.Trsm(upper, unit, t, b);
}

template <typename T>
void CpuFactor<T>::Update(Matrix panel, absl::Span<const int32_t> exchanges, Matrix a) const {
  const int64_t width = panel.cols;
  const int64_t below = panel.rows - width;
  Exchange(exchanges, /*reverse=*/false, a);
  Solve(/*upper=*/false, /*unit=*/true, panel.Rows(0, width), a.Rows(0, width));
  if (below > 0) {
    blas_.Gemm<T>(-1, panel.Rows(width, below), a.Rows(0, width), 1, a.Rows(width, below));
  }
}

template <typename T>
std::optional<Breakdown> CpuFactor<T>::Pivoted(Matrix a, absl::Span<int32_t> exchanges) const {
  if (a.cols <= kStripWidth) return FactorStrip(a, exchanges);
  const int64_t left = Half(a.cols);
  const int64_t right = a.cols - left;
  const Matrix below = a.Rows(left, a.rows - left);

  if (const auto breakdown = Pivoted(a.Cols(0, left), exchanges.first(left))) return breakdown;
  Update(a.Cols(0, left), exchanges.first(left), a.Cols(left, right));
  if (const auto breakdown = Pivoted(below.Cols(left, right), exchanges.last(right))) {
    return Breakdown{left + breakdown->col, breakdown->is_zero};
  }
  Exchange(exchanges.last(right), /*reverse=*/false, below.Cols(0, left));
  for (int32_t& row : exchanges.last(right)) row += static_cast<int32_t>(left);
  return std::nullopt;
}

template <typename T>
std::optional<Breakdown> CpuFactor<T>::Unpivoted(Matrix a) const {
  const int64_t n = a.rows;
  if (n <= kStripWidth) {
    for (int64_t k = 0; k < n; ++k) {
      if (const auto breakdown = Check(a(k, k), k)) return breakdown;
      for (int64_t i = k + 1; i < n; ++i) {
        const T multiplier = a(i, k) /= a(k, k);
        for (int64_t j = k + 1; j < n; ++j) a(i, j) -= multiplier * a(k, j);
      }
    }
    return std::nullopt;
  }
  const int64_t top = Half(n);
  const int64_t rest = n - top;
  const Matrix corner = a.Block(0, 0, top, top);
  const Matrix right = a.Block(0, top, top, rest);
  const Matrix below = a.Block(top, 0, rest, top);
  const Matrix trailing = a.Block(top, top, rest, rest);

  if (const auto breakdown = Unpivoted(corner)) return breakdown;
  Solve(/*upper=*/false, /*unit=*/true, corner, right);
  Solve(/*upper=*/false, /*unit=*/false, corner.Transposed(), below.Transposed());
  blas_.Gemm<T>(-1, below, right, 1, trailing);
  auto breakdown = Unpivoted(trailing);
  if (breakdown) breakdown->col += top;
  return breakdown;
}

template class CpuFactor<float>;
template class CpuFactor<double>;

}  // namespace hetd::dense
