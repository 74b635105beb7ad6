// A typed view of a block on the host, and arithmetic that reads alike for real and complex types.
#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/dense/primitives/block.h"

namespace hetd::dense::cpu {

template <typename T>
using RealOf = decltype(std::real(T()));
template <typename T>
inline constexpr int64_t kParts = std::is_floating_point_v<T> ? 1 : 2;

// Calls `function` with a zero of the C++ type that the real or complex `type` stands for.
template <typename Function>
auto WithType(ElementType type, const Function& function) {
  if (type == ElementType::kF32) return function(float{});
  if (type == ElementType::kComplexF32) return function(std::complex<float>{});
  if (type == ElementType::kComplexF64) return function(std::complex<double>{});
  return function(double{});
}

template <typename T>
T As(std::complex<double> number) {
  if constexpr (kParts<T> == 1) {
    return static_cast<T>(number.real());
  } else {
    return T(number);
  }
}

template <typename T>
T Conj(T x) {
  if constexpr (kParts<T> == 1) {
    return x;
  } else {
    return std::conj(x);
  }
}

// As in Fortran. C++'s own product calls a function to tell infinity from NaN.
template <typename T>
T Mul(T a, T b) {
  if constexpr (kParts<T> == 1) {
    return a * b;
  } else {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  }
}

// The size by which BLAS and LAPACK choose among elements.
template <typename T>
RealOf<T> Abs1(T x) {
  if constexpr (kParts<T> == 1) {
    return std::abs(x);
  } else {
    return std::abs(x.real()) + std::abs(x.imag());
  }
}

// Whether 1 / x is as good as a division by x.
template <typename T>
bool HasReciprocal(T x) {
  constexpr RealOf<T> kLeast = 4 * std::numeric_limits<RealOf<T>>::min();
  return Abs1(x) >= kLeast && Abs1(x) <= 1 / kLeast;
}

template <typename T>
struct Strided {
  static Strided Of(const Block& block) {
    return {reinterpret_cast<T*>(block.host) + block.offset,
            block.rows,
            block.cols,
            block.row_stride,
            block.col_stride,
            block.conjugated};
  }

  // What is stored, and what is meant.
  T& operator()(int64_t row, int64_t col = 0) const {
    return data[row * row_stride + col * col_stride];
  }
  T Get(int64_t row, int64_t col = 0) const {
    return conjugated ? Conj((*this)(row, col)) : (*this)(row, col);
  }

  Strided Part(int64_t row, int64_t col, int64_t row_count, int64_t col_count) const {
    return {data + row * row_stride + col * col_stride,
            row_count,
            col_count,
            row_stride,
            col_stride,
            conjugated};
  }
  Strided Rows(int64_t first, int64_t count) const { return Part(first, 0, count, cols); }
  Strided Cols(int64_t first, int64_t count) const { return Part(0, first, rows, count); }
  Strided Transposed() const { return {data, cols, rows, col_stride, row_stride, conjugated}; }
  Strided Conjugated() const { return {data, rows, cols, row_stride, col_stride, !conjugated}; }
  // With its rows and its columns counted from the end.
  Strided Reversed() const {
    return {&(*this)(rows - 1, cols - 1), rows, cols, -row_stride, -col_stride, conjugated};
  }

  T* data;
  int64_t rows;
  int64_t cols;
  int64_t row_stride;
  int64_t col_stride;
  bool conjugated = false;
};

}  // namespace hetd::dense::cpu
