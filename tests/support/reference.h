// Dense linear algebra as plain loops in double, to check hetd against.
#pragma once

#include <cstdint>
#include <vector>

namespace hetd::test {

// Stored by columns.
struct Dense {
  Dense(int64_t row_count, int64_t col_count)
      : rows(row_count), cols(col_count), values(row_count * col_count) {}

  // Uniform in [-1, 1) and exact in f32, plus `diagonal` on the diagonal.
  static Dense Random(int64_t rows, int64_t cols, uint64_t seed, double diagonal = 0);

  double& operator()(int64_t i, int64_t j) { return values[i + j * rows]; }
  double operator()(int64_t i, int64_t j) const { return values[i + j * rows]; }

  int64_t rows;
  int64_t cols;
  std::vector<double> values;
};

template <typename T>
inline constexpr double kRoundoff = sizeof(T) == 4 ? 0x1p-24 : 0x1p-53;

Dense Multiply(const Dense& a, const Dense& b);
double Norm1(const Dense& a);
// NaN if either holds one.
double LargestDifference(const Dense& a, const Dense& b);

// P a = L U by the textbook's loops, with LAPACK's pivots; without pivoting if `pivots` is null.
Dense Factor(Dense a, std::vector<int32_t>* pivots);
Dense Inverse(const Dense& a);

// LAPACK's ‖Pᵀ L U − a‖₁ / (n ‖a‖₁ ε), which passes below 30. `pivots` may be empty.
double FactorResidual(const Dense& a, const Dense& lu, const std::vector<int32_t>& pivots,
                      double roundoff);
// HPL's, for the worst column. It passes below 16.
double SolveResidual(const Dense& a, const Dense& x, const Dense& b, double roundoff);

// b = (Pᵀ L U)⁻¹ b
void Substitute(const double* lu, const std::vector<int32_t>& pivots, Dense& b);

}  // namespace hetd::test
