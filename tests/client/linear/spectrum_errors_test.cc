// The check that `het eig` and `het svd` make of their vectors, on decompositions that are known.

#include "client/linear/spectrum_errors.h"

#include <cmath>
#include <complex>
#include <vector>

#include "gtest/gtest.h"

namespace hetd::linear {
namespace {

using Number = std::complex<double>;
using Numbers = std::vector<Number>;
using Check = SpectrumCheck<Number>;

constexpr Number kI(0, 1);

Check::Matrix Shaped(const Numbers& numbers, int64_t rows) {
  return formats::ColumnMajor(numbers.data(), rows, std::ssize(numbers) / rows);
}

bool Passes(const SpectrumErrors& errors) {
  return errors.residual < kSpectrumErrorLimit && errors.orthogonality < kSpectrumErrorLimit;
}

TEST(SpectrumErrorsTest, EigenvectorsPassAtAnyScaleAndWrongOnesDoNot) {
  const double half = std::sqrt(0.5);
  const Numbers v = {half, -half * kI, half, half * kI};
  for (const double s : {1e-300, 1.0, 1e300}) {
    const Numbers a = {2 * s, s * kI, NAN, 2 * s};  // The upper triangle is not read.
    const auto errors = [&](const std::vector<double>& values, const Numbers& vectors) {
      return Check::OfEigenvectors(Shaped(a, 2), values, Shaped(vectors, 2));
    };
    EXPECT_TRUE(Passes(errors({s, 3 * s}, v)));
    EXPECT_TRUE(Passes(errors({3 * s}, {v[2], v[3]})));
    // ‖A V − V Λ‖ is 1e-6 s, ‖A‖ is √10 s, and the unit is 2 ε.
    const double expected = 1e-6 / std::sqrt(10) / 0x1p-52;
    EXPECT_NEAR(errors({s, 3.000001 * s}, v).residual, expected, 1e-6 * expected);
    const SpectrumErrors twice = errors({s, s}, {v[0], v[1], v[0], v[1]});
    EXPECT_LT(twice.residual, kSpectrumErrorLimit);
    EXPECT_GT(twice.orthogonality, 1e15);
    EXPECT_FALSE(Passes(errors({s, 3 * s}, {v[0], v[1], v[2], NAN})));
  }
}

TEST(SpectrumErrorsTest, SingularVectorsAreCheckedTogetherOrAlone) {
  const Numbers a = {0, 0, 2.0 * kI, 5, 0, 0};
  const Numbers u = {1, 0, 0, 0, 0, 1}, vh = {0, kI, 1, 0}, wrong_phase = {0, -kI, 1, 0};
  const auto passes = [&](const std::vector<double>& values, const auto& left, const auto& right) {
    return Passes(Check::OfSingularVectors(Shaped(a, 3), values, left, right));
  };
  EXPECT_TRUE(passes({5, 2}, Shaped(u, 3), Shaped(vh, 2)));
  EXPECT_FALSE(passes({5, 2}, Shaped(u, 3), Shaped(wrong_phase, 2)));
  EXPECT_TRUE(passes({5, 2}, std::nullopt, Shaped(wrong_phase, 2)));
  EXPECT_TRUE(passes({5, 2}, Shaped(u, 3), std::nullopt));
  EXPECT_FALSE(passes({2, 5}, std::nullopt, Shaped(vh, 2)));
  EXPECT_FALSE(passes({2, 5}, Shaped(u, 3), std::nullopt));
}

}  // namespace
}  // namespace hetd::linear
