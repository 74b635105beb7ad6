#include "tests/support/reference.h"

#include <cmath>
#include <random>
#include <utility>

namespace hetd::test {
namespace {

void KeepLarger(double& largest, double value) {
  if (value > largest || std::isnan(value)) largest = value;
}

void SwapRows(Dense& a, int64_t i, int64_t k) {
  for (int64_t j = 0; j < a.cols; ++j) std::swap(a(i, j), a(k, j));
}

}  // namespace

Dense Dense::Random(int64_t rows, int64_t cols, uint64_t seed, double diagonal) {
  Dense a(rows, cols);
  std::mt19937_64 random(seed);
  for (double& value : a.values) value = static_cast<double>(random() >> 40) * 0x1p-23 - 1;
  for (int64_t i = 0; i < std::min(rows, cols); ++i)
    a(i, i) = static_cast<float>(a(i, i) + diagonal);
  return a;
}

Dense Multiply(const Dense& a, const Dense& b) {
  Dense c(a.rows, b.cols);
  for (int64_t j = 0; j < b.cols; ++j) {
    for (int64_t k = 0; k < a.cols; ++k) {
      for (int64_t i = 0; i < a.rows; ++i) c(i, j) += a(i, k) * b(k, j);
    }
  }
  return c;
}

double Norm1(const Dense& a) {
  double norm = 0;
  for (int64_t j = 0; j < a.cols; ++j) {
    double sum = 0;
    for (int64_t i = 0; i < a.rows; ++i) sum += std::abs(a(i, j));
    KeepLarger(norm, sum);
  }
  return norm;
}

double LargestDifference(const Dense& a, const Dense& b) {
  double largest = 0;
  for (size_t i = 0; i < a.values.size(); ++i)
    KeepLarger(largest, std::abs(a.values[i] - b.values.at(i)));
  return largest;
}

Dense Factor(Dense a, std::vector<int32_t>* pivots) {
  for (int64_t k = 0; k < a.rows; ++k) {
    if (pivots != nullptr) {
      int64_t best = k;
      for (int64_t i = k + 1; i < a.rows; ++i) {
        if (std::abs(a(i, k)) > std::abs(a(best, k))) best = i;
      }
      pivots->push_back(static_cast<int32_t>(best + 1));
      SwapRows(a, k, best);
    }
    for (int64_t i = k + 1; i < a.rows; ++i) a(i, k) /= a(k, k);
    for (int64_t j = k + 1; j < a.rows; ++j) {
      for (int64_t i = k + 1; i < a.rows; ++i) a(i, j) -= a(i, k) * a(k, j);
    }
  }
  return a;
}

void Substitute(const double* lu, const std::vector<int32_t>& pivots, Dense& b) {
  const int64_t n = b.rows;
  for (int64_t k = 0; k < std::ssize(pivots); ++k) SwapRows(b, k, pivots[k] - 1);
  for (int64_t j = 0; j < b.cols; ++j) {
    for (int64_t k = 0; k < n; ++k) {
      for (int64_t i = k + 1; i < n; ++i) b(i, j) -= lu[i + k * n] * b(k, j);
    }
    for (int64_t k = n - 1; k >= 0; --k) {
      b(k, j) /= lu[k + k * n];
      for (int64_t i = 0; i < k; ++i) b(i, j) -= lu[i + k * n] * b(k, j);
    }
  }
}

Dense Inverse(const Dense& a) {
  std::vector<int32_t> pivots;
  const Dense lu = Factor(a, &pivots);
  Dense inverse(a.rows, a.rows);
  for (int64_t i = 0; i < a.rows; ++i) inverse(i, i) = 1;
  Substitute(lu.values.data(), pivots, inverse);
  return inverse;
}

double FactorResidual(const Dense& a, const Dense& lu, const std::vector<int32_t>& pivots,
                      double roundoff) {
  const int64_t n = a.rows;
  Dense difference = a;
  for (int64_t k = 0; k < std::ssize(pivots); ++k) SwapRows(difference, k, pivots[k] - 1);
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t k = 0; k <= j; ++k) {
      difference(k, j) -= lu(k, j);
      for (int64_t i = k + 1; i < n; ++i) difference(i, j) -= lu(i, k) * lu(k, j);
    }
  }
  return Norm1(difference) / (static_cast<double>(n) * Norm1(a) * roundoff);
}

double SolveResidual(const Dense& a, const Dense& x, const Dense& b, double roundoff) {
  Dense row_sums(a.rows, 1);
  for (int64_t j = 0; j < a.cols; ++j) {
    for (int64_t i = 0; i < a.rows; ++i) row_sums(i, 0) += std::abs(a(i, j));
  }
  const double a_norm = LargestDifference(row_sums, Dense(a.rows, 1));
  const Dense product = Multiply(a, x);
  double worst = 0;
  for (int64_t j = 0; j < b.cols; ++j) {
    double r_norm = 0, x_norm = 0, b_norm = 0;
    for (int64_t i = 0; i < a.rows; ++i) {
      KeepLarger(r_norm, std::abs(product(i, j) - b(i, j)));
      KeepLarger(x_norm, std::abs(x(i, j)));
      KeepLarger(b_norm, std::abs(b(i, j)));
    }
    KeepLarger(worst,
               r_norm / (roundoff * static_cast<double>(a.rows) * (a_norm * x_norm + b_norm)));
  }
  return worst;
}

}  // namespace hetd::test
