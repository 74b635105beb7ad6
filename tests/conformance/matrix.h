// Plain matrices on the host, and the reference arithmetic that variants are held to.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "gtest/gtest.h"

namespace hetd::conformance {

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

class Matrix {
 public:
  Matrix(int64_t rows, int64_t cols, double value = 0)
      : rows_(rows), cols_(cols), values_(rows * cols, value) {}

  // element(i, j) at each place.
  template <typename Element>
  static Matrix Of(int64_t rows, int64_t cols, Element element) {
    Matrix matrix(rows, cols);
    for (int64_t j = 0; j < cols; ++j) {
      for (int64_t i = 0; i < rows; ++i) matrix(i, j) = static_cast<double>(element(i, j));
    }
    return matrix;
  }
  static Matrix FromRows(const std::vector<std::vector<double>>& rows);
  // Uniform in [-1, 1], and exact in f32.
  static Matrix Random(int64_t rows, int64_t cols, uint32_t seed);
  // Whole numbers in [-3, 3], whose sums and products are exact in any order.
  static Matrix SmallIntegers(int64_t rows, int64_t cols, uint32_t seed);

  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  const std::vector<double>& values() const { return values_; }
  double& operator()(int64_t i, int64_t j) { return values_[i + j * rows_]; }
  double operator()(int64_t i, int64_t j) const { return values_[i + j * rows_]; }

 private:
  int64_t rows_;
  int64_t cols_;
  std::vector<double> values_;
};

Matrix Product(const Matrix& a, const Matrix& b);
// The upper or lower trapezoid of `a` amid zeros, with ones for its diagonal if `unit`.
Matrix Triangle(const Matrix& a, bool upper, bool unit);
// `a` after the row exchanges of a column of pivots, as laswp defines them.
Matrix Exchanged(Matrix a, const Matrix& pivots, int64_t first_row, bool reverse = false);

// Whether no element differs by more than `tolerance`. A NaN matches nothing.
testing::AssertionResult IsNear(const Matrix& actual, const Matrix& expected, double tolerance);
inline testing::AssertionResult IsEqual(const Matrix& actual, const Matrix& expected) {
  return IsNear(actual, expected, 0);
}

}  // namespace hetd::conformance
