#include "tests/conformance/matrix.h"

#include <cmath>
#include <iterator>
#include <random>
#include <utility>

namespace hetd::conformance {

Matrix Matrix::FromRows(const std::vector<std::vector<double>>& rows) {
  return Of(std::ssize(rows), std::ssize(rows[0]),
            [&](int64_t i, int64_t j) { return rows[i][j]; });
}

Matrix Matrix::Random(int64_t rows, int64_t cols, uint32_t seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  return Of(rows, cols, [&](int64_t, int64_t) { return uniform(random); });
}

Matrix Matrix::SmallIntegers(int64_t rows, int64_t cols, uint32_t seed) {
  std::mt19937 random(seed);
  std::uniform_int_distribution<int> uniform(-3, 3);
  return Of(rows, cols, [&](int64_t, int64_t) { return uniform(random); });
}

Matrix Product(const Matrix& a, const Matrix& b) {
  Matrix c(a.rows(), b.cols());
  for (int64_t j = 0; j < b.cols(); ++j) {
    for (int64_t k = 0; k < a.cols(); ++k) {
      for (int64_t i = 0; i < a.rows(); ++i) c(i, j) += a(i, k) * b(k, j);
    }
  }
  return c;
}

Matrix Triangle(const Matrix& a, bool upper, bool unit) {
  return Matrix::Of(a.rows(), a.cols(), [&](int64_t i, int64_t j) {
    if (i == j) return unit ? 1 : a(i, j);
    return (i < j) == upper ? a(i, j) : 0;
  });
}

Matrix Exchanged(Matrix a, const Matrix& pivots, int64_t first_row, bool reverse) {
  for (int64_t step = 0; step < pivots.rows(); ++step) {
    const int64_t row = reverse ? pivots.rows() - 1 - step : step;
    const int64_t other = static_cast<int64_t>(pivots(row, 0)) - 1 - first_row;
    for (int64_t j = 0; j < a.cols(); ++j) std::swap(a(row, j), a(other, j));
  }
  return a;
}

testing::AssertionResult IsNear(const Matrix& actual, const Matrix& expected, double tolerance) {
  for (int64_t j = 0; j < expected.cols(); ++j) {
    for (int64_t i = 0; i < expected.rows(); ++i) {
      if (std::abs(actual(i, j) - expected(i, j)) <= tolerance) continue;
      return testing::AssertionFailure() << "element (" << i << ", " << j << ") is " << actual(i, j)
                                         << ", not " << expected(i, j) << " ± " << tolerance;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace hetd::conformance
