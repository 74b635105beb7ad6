#include "client/cli/residual.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace hetd::cli {
namespace {

using formats::StridedMatrix;

template <typename T>
double LargestInColumn(const StridedMatrix<const T>& matrix, int64_t col) {
  T largest = 0;
  for (int64_t i = 0; i < matrix.rows; ++i) largest = std::max(largest, std::abs(matrix(i, col)));
  return largest;
}

double LargestMagnitude(const std::vector<double>& values) {
  return LargestInColumn(formats::ColumnMajor(values.data(), values.size(), 1), 0);
}

// For 0 it is so low that adding any other exponent leaves it below them all.
int ExponentOf(double magnitude) { return magnitude == 0 ? -10000 : std::ilogb(magnitude); }

}  // namespace

// The quotient is the same for a multiple of the system. Powers of two, which round nothing, bring
// a and the larger of a x and b near 1, so that nothing overflows and what underflows is
// negligible.
template <typename T>
double HplResidual(const StridedMatrix<const T>& a, const StridedMatrix<const T>& x,
                   const StridedMatrix<const T>& b) {
  constexpr double kRoundoff = std::numeric_limits<T>::epsilon() / 2;
  const int64_t n = a.rows;

  double a_largest = 0;
  for (int64_t j = 0; j < n; ++j) a_largest = std::max(a_largest, LargestInColumn(a, j));
  const int a_exponent = std::clamp(ExponentOf(a_largest), -1022, 1022);
  const double a_scale = std::ldexp(1.0, -a_exponent);

  std::vector<double> sums(n);
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 0; i < n; ++i) sums[i] += std::abs(a(i, j) * a_scale);
  }
  const double a_norm = LargestMagnitude(sums);

  double worst = 0;
  for (int64_t k = 0; k < b.cols; ++k) {
    const double x_norm = LargestInColumn(x, k);
    const double b_norm = LargestInColumn(b, k);
    const int exponent = std::max(a_exponent + ExponentOf(x_norm), ExponentOf(b_norm));
    for (int64_t i = 0; i < n; ++i) sums[i] = -std::ldexp(double{b(i, k)}, -exponent);
    for (int64_t j = 0; j < n; ++j) {
      const double factor = std::ldexp(double{x(j, k)}, a_exponent - exponent);
      for (int64_t i = 0; i < n; ++i) sums[i] += a(i, j) * a_scale * factor;
    }
    const double size =
        a_norm * std::ldexp(x_norm, a_exponent - exponent) + std::ldexp(b_norm, -exponent);
    if (size > 0) worst = std::max(worst, LargestMagnitude(sums) / size / (kRoundoff * n));
  }
  return worst;
}

template double HplResidual(const StridedMatrix<const float>&, const StridedMatrix<const float>&,
                            const StridedMatrix<const float>&);
template double HplResidual(const StridedMatrix<const double>&, const StridedMatrix<const double>&,
                            const StridedMatrix<const double>&);

}  // namespace hetd::cli
