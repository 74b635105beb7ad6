#include "client/linear/residual.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "client/formats/element.h"

namespace hetd::linear {
namespace {

using formats::StridedMatrix;
using Complex = std::complex<double>;

double Conjugate(double x) { return x; }
Complex Conjugate(Complex x) { return std::conj(x); }

double Shifted(double x, int exponent) { return std::ldexp(x, exponent); }
Complex Shifted(Complex x, int exponent) {
  return {std::ldexp(x.real(), exponent), std::ldexp(x.imag(), exponent)};
}

// Of the column's largest part. For 0 it is so low that adding any other exponent leaves it below
// them all.
template <typename T>
int ExponentOf(const StridedMatrix<const T>& matrix, int64_t col) {
  double largest = 0;
  for (int64_t i = 0; i < matrix.rows; ++i) {
    const Complex value(matrix(i, col));
    largest = std::max({largest, std::abs(value.real()), std::abs(value.imag())});
  }
  return largest == 0 ? -10000 : std::ilogb(largest);
}

template <typename Wide>
double Largest(const std::vector<Wide>& values) {
  double largest = 0;
  for (const Wide value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

}  // namespace

// The quotient is the same for a multiple of the system. Powers of two, which round nothing, bring
// a and the larger of a x and b near 1, so that nothing overflows and what underflows is
// negligible.
template <typename T>
Residual ResidualOf(const StridedMatrix<const T>& a, const StridedMatrix<const T>& x,
                    const StridedMatrix<const T>& b) {
  using Wide = std::conditional_t<formats::kIsComplex<T>, Complex, double>;
  constexpr double kRoundoff = std::numeric_limits<decltype(std::abs(T()))>::epsilon() / 2;
  int a_exponent = -1022;
  for (int64_t j = 0; j < a.cols; ++j) a_exponent = std::clamp(ExponentOf(a, j), a_exponent, 1022);
  const auto scaled_a = [&a, scale = std::ldexp(1.0, -a_exponent)](int64_t i, int64_t j) {
    return static_cast<Wide>(a(i, j)) * scale;
  };

  std::vector<double> row_sums(a.rows), column_sums(a.cols);
  for (int64_t j = 0; j < a.cols; ++j) {
    for (int64_t i = 0; i < a.rows; ++i) {
      const double size = std::abs(scaled_a(i, j));
      row_sums[i] += size;
      column_sums[j] += size;
    }
  }

  Residual worst;
  std::vector<Wide> r(a.rows), y(a.cols);
  for (int64_t k = 0; k < b.cols; ++k) {
    const int exponent = std::max(a_exponent + ExponentOf(x, k), ExponentOf(b, k));
    for (int64_t i = 0; i < a.rows; ++i) r[i] = -Shifted(static_cast<Wide>(b(i, k)), -exponent);
    for (int64_t j = 0; j < a.cols; ++j)
      y[j] = Shifted(static_cast<Wide>(x(j, k)), a_exponent - exponent);
    const double size = Largest(row_sums) * Largest(y) + Largest(r);
    for (int64_t j = 0; j < a.cols; ++j) {
      for (int64_t i = 0; i < a.rows; ++i) r[i] += scaled_a(i, j) * y[j];
    }
    double error = Largest(r), squares = 0;
    for (const Wide value : r) squares += std::norm(value);
    if (a.rows > a.cols && Largest(column_sums) > 0) {
      for (int64_t j = 0; j < a.cols; ++j) {
        y[j] = 0;
        for (int64_t i = 0; i < a.rows; ++i) y[j] += Conjugate(scaled_a(i, j)) * r[i];
      }
      error = Largest(y) / Largest(column_sums);
    }
    if (size > 0)
      worst.scaled = std::max(worst.scaled, error / size / (kRoundoff * std::max(a.rows, a.cols)));
    worst.length = std::max(worst.length, std::ldexp(std::sqrt(squares), exponent));
  }
  return worst;
}

template <typename T>
using Matrix = const StridedMatrix<const T>&;
template Residual ResidualOf(Matrix<float>, Matrix<float>, Matrix<float>);
template Residual ResidualOf(Matrix<double>, Matrix<double>, Matrix<double>);
template Residual ResidualOf(Matrix<std::complex<float>>, Matrix<std::complex<float>>,
                             Matrix<std::complex<float>>);
template Residual ResidualOf(Matrix<Complex>, Matrix<Complex>, Matrix<Complex>);

}  // namespace hetd::linear
