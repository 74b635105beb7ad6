// The automatic solve: its choices, and its backward error beside that of LAPACK's gesv.
#include <algorithm>
#include <cmath>
#include <complex>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/shared_library.h"
#include "kernels/dense/cpu/rough_product.h"
#include "kernels/dense/cpu/strided.h"
#include "tests/doubles/gpu/setup.h"
#include "tests/kernels/methods_fixture.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tier.h"

namespace hetd::test {
namespace {

using absl::StatusCode;

// Above the order from which single precision is tried.
constexpr int64_t kMedium = 480;

// The largest |b - a x| / (|a| |x| + |b|), summed in long double.
double BackwardError(const Numbers& a, const Numbers& x, const Numbers& b) {
  double worst = 0;
  for (int64_t j = 0; j < b.cols; ++j) {
    std::vector<std::complex<long double>> r(&b(0, j), &b(0, j) + b.rows);
    std::vector<double> sizes(b.rows);
    for (int64_t k = 0; k < a.cols; ++k) {
      const double size = std::abs(x(k, j));
      for (int64_t i = 0; i < a.rows; ++i) {
        r[i] -= dense::cpu::Mul<std::complex<long double>>(a(i, k), x(k, j));
        sizes[i] += std::abs(a(i, k)) * size;
      }
    }
    for (int64_t i = 0; i < a.rows; ++i) {
      const auto error = static_cast<double>(std::abs(r[i]));
      if (error != 0)
        worst =
            std::isnan(error) ? HUGE_VAL : std::max(worst, error / (sizes[i] + std::abs(b(i, j))));
    }
  }
  return worst;
}

class AutoSolveTest : public MethodsTest {
 protected:
  static Numbers ByLapack(const Numbers& a, Numbers b) {
    static const auto* const kLapack =
        new SharedLibrary(SharedLibrary::Open("libopenblas.so.0").value());
    dense::cpu::WithType(type(), [&]<typename T>(T) {
      void (*gesv)(const int*, const int*, T*, const int*, int*, T*, const int*, int*) = nullptr;
      const char* const letters = is_single() ? "sc" : "dz";
      EXPECT_OK(kLapack->Bind(letters[IsComplex(type())] + std::string("gesv_"), gesv));
      std::vector<T> factors(a.values.size()), x(b.values.size());
      std::ranges::transform(a.values, factors.begin(), dense::cpu::As<T>);
      std::ranges::transform(b.values, x.begin(), dense::cpu::As<T>);
      const int n = a.rows, count = b.cols;
      int info = 0;
      gesv(&n, &count, factors.data(), &n, std::vector<int>(n).data(), x.data(), &n, &info);
      EXPECT_EQ(info, 0);
      std::ranges::copy(x, b.values.begin());
    });
    return b;
  }

  // Checks the solution, and returns the method.
  std::string Solve(const Numbers& matrix, const Numbers& sides, bool by_rows = false,
                    int64_t tile = 0) {
    const Tile given = Store(matrix, by_rows), x = Store(sides, by_rows);
    const Numbers a = Load(given), b = Load(x);
    const absl::Status solved = Do("tiled_auto_solve", {given, x}, {tile});
    if (!solved.ok()) return std::string(solved.message());
    const double error = BackwardError(a, Load(x), b);
    if (error > 10 * roundoff()) {
      EXPECT_LE(error, 10 * BackwardError(a, ByLapack(a, b), b));
    }
    EXPECT_NEAR(figures_["backward_error"], error, 3 * error + 4 * roundoff());
    EXPECT_LT(figures_["residual"], 16);
    EXPECT_TRUE(Load(given).values == a.values);
    buffers_.clear();
    return absl::StrCat(figures_["solver.cholesky"] != 0 ? "cholesky " : "lu ",
                        figures_["solver.factor_bits"],
                        figures_["solver.fell_back"] != 0 ? " after all" : "");
  }

  // By a plain LU.
  absl::StatusOr<double> PlainRcond(const Numbers& a) {
    const Tile lu = Store(a), norm = Make(1, 1, false, PartOf(type())),
               rcond = Make(1, 1, false, PartOf(type()));
    const Tile pivots = Tile::Of(*buffers_.emplace_back(
        scheduler::Buffer::Scratch("pivots", scheduler::ElementType::kI32, a.rows, 1)));
    EXPECT_OK(Do("tiled_norm1", {lu, norm}));
    if (absl::Status factored = Do("tiled_lu", {lu, pivots}); !factored.ok()) return factored;
    EXPECT_OK(Do("tiled_lu_rcond", {lu, norm, rcond}));
    return Load(rcond)(0).real();
  }

  // diag(values) between two products of random reflections, which are adjoint if it
  // `is_hermitian`.
  Numbers WithValues(const std::vector<double>& values, bool is_hermitian = false) {
    const auto n = std::ssize(values);
    Numbers a = Numbers::Diagonal(n, n, values);
    const auto reflect = [&](const Numbers& v) {
      const Numbers scaled = v * Numbers::Diagonal(1, 1, {2 / (v.Adjoint() * v)(0).real()});
      a = (a - scaled * (v.Adjoint() * a)).Adjoint();
    };
    for (int i = 0; i < 4; ++i) {
      const Numbers v = Random(n, 1);
      reflect(v);
      reflect(is_hermitian ? v : Random(n, 1));
    }
    return a;
  }
  static std::vector<double> Graded(int64_t n, double condition) {
    std::vector<double> values(n);
    for (int64_t i = 0; i < n; ++i)
      values[i] = std::pow(condition, -static_cast<double>(i) / static_cast<double>(n - 1));
    return values;
  }
  Numbers RandomHermitian(int64_t n, double diagonal) {
    Numbers a = Random(n, n);
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < j; ++i) a(i, j) = std::conj(a(j, i));
      a(j, j) = diagonal;
    }
    return a;
  }
  std::vector<double> WildScales(int64_t n) {
    std::uniform_real_distribution<double> exponent(-1, 1);
    std::vector<double> scales(n);
    for (double& scale : scales) scale = std::pow(10, exponent(random_) * (is_single() ? 6 : 60));
    return scales;
  }
  static Numbers Scaled(const std::vector<double>& rows, Numbers a,
                        const std::vector<double>& cols) {
    for (int64_t j = 0; j < a.cols; ++j) {
      for (int64_t i = 0; i < a.rows; ++i) a(i, j) *= rows[i] * cols[j];
    }
    return a;
  }

  static std::string Own(const std::string& method) {
    return method + (is_single() ? " 32" : " 64");
  }
  // In single precision there is nothing lower to try first.
  static std::string AfterAll(const std::string& method) {
    return Own(method) + (is_single() ? "" : " after all");
  }
};

TEST_P(AutoSolveTest, SmallSystemsOfAnyShapeAreSolvedInTheirOwnPrecision) {
  for (const int64_t n : {1, 2, 7, 8, 9, 33, 130, 257}) {
    for (const bool by_rows : {false, true}) {
      SCOPED_TRACE(testing::Message() << n << ", by rows " << by_rows);
      Numbers a = Random(n, n);
      a(0, 0) = -1;
      EXPECT_EQ(Solve(a, Random(n, 1 + n % 7), by_rows, n == 33 ? 8 : 0), Own("lu"));
      EXPECT_EQ(Solve(RandomHermitian(n, 4.0 * n), Random(n, 2), by_rows),
                Own(n < 32 ? "lu" : "cholesky"));
    }
  }
}

TEST_P(AutoSolveTest, TheConditionEstimateIsThatOfAPlainLu) {
  for (const bool by_rows : {false, true}) {
    for (const Numbers& a :
         {Random(kMedium, kMedium), RandomHermitian(kMedium, 70), Random(50, 50),
          Scaled(WildScales(kMedium), Random(kMedium, kMedium), WildScales(kMedium))}) {
      const std::string method = Solve(a, Random(a.rows, 3), by_rows);
      const double rcond = figures_["rcond"];
      EXPECT_NEAR(rcond / PlainRcond(a).value(), 1, is_single() ? 0.2 : 1e-3) << method;
      EXPECT_THAT(method, testing::EndsWith(a.rows == kMedium ? "32" : Own("")));
    }
  }
}

TEST_P(AutoSolveTest, TheBackwardErrorHoldsForEveryConditionNumber) {
  for (int digits = 0; digits <= (is_single() ? 8 : 17);
       digits += IsComplex(type()) && !IsExhaustive() ? 4 : 1) {
    SCOPED_TRACE(digits);
    const double condition = std::pow(10, digits);
    const std::string method =
        Solve(WithValues(Graded(kMedium, condition)), Random(kMedium, 1), digits % 2 == 0);
    if (digits <= 4 || digits >= 12) {
      EXPECT_EQ(method, digits <= 4 ? "lu 32" : AfterAll("lu"));
    }
    std::vector<double> one_small(kMedium, 1);
    one_small.back() = 1 / condition;
    const Numbers a = WithValues(one_small);
    EXPECT_THAT(Solve(a, a * Random(kMedium, 1)),
                testing::AnyOf(testing::StartsWith("lu"), testing::StartsWith("zero pivot")));
    // Within the error of forming the matrix.
    const double floor = 1e3 * roundoff();
    EXPECT_LT(figures_["rcond"], 2 * std::max(1 / condition, floor));
    EXPECT_THAT(
        Solve(WithValues(Graded(kMedium, condition), /*is_hermitian=*/true), Random(kMedium, 1)),
        testing::MatchesRegex(digits <= 3 ? "cholesky 32" : "(cholesky|lu) .*"));
  }
}

TEST_P(AutoSolveTest, RowsAndColumnsOfWildScalesAreEquilibrated) {
  const std::vector<double> ones(kMedium, 1), rows = WildScales(kMedium),
                                              cols = WildScales(kMedium);
  for (const bool by_rows : {false, true}) {
    const Numbers a = Random(kMedium, kMedium), b = Random(kMedium, 2);
    EXPECT_EQ(Solve(Scaled(rows, a, ones), Scaled(rows, b, ones), by_rows), "lu 32");
    EXPECT_EQ(Solve(Scaled(ones, a, cols), b, by_rows), "lu 32");
    EXPECT_EQ(Solve(Scaled(rows, a, cols), b, by_rows), "lu 32");
    EXPECT_THAT(Solve(Scaled(rows, RandomHermitian(kMedium, 70), rows), b, by_rows),
                testing::StartsWith(is_single() ? "lu 32" : "cholesky 32"));
    EXPECT_THAT(Solve(Scaled(rows, WithValues(Graded(kMedium, 1e12)), cols), b, by_rows),
                testing::StartsWith("lu"));
  }
  for (const double scale : {is_single() ? 1e-30 : 1e-290, is_single() ? 1e30 : 1e290}) {
    const std::vector<double> all(kMedium, scale);
    EXPECT_EQ(
        Solve(Scaled(all, Random(kMedium, kMedium), ones), Scaled(all, Random(kMedium, 1), ones)),
        "lu 32");
  }
}

TEST_P(AutoSolveTest, SparseSystemsAndExactZerosAreSolved) {
  Numbers a(kMedium, kMedium), b = Random(kMedium, 3);
  for (int64_t i = 0; i < kMedium; ++i) {
    const bool is_held = i % 40 == 0 || i + 1 == kMedium;
    a(i, i) = is_held ? 1 : 2.1;
    if (!is_held) a(i, i - 1) = a(i, i + 1) = -1.03;
    if (is_held || i > kMedium / 2) b(i, 1) = 0;
    b(i, 2) = 0;
  }
  EXPECT_THAT(Solve(a, b), testing::StartsWith("lu"));
  // Zeros only where they are held need no second factorisation.
  for (int64_t i = 0; i < kMedium; ++i) b(i, 1) = a(i, i) == 1.0 ? 0 : b(i, 0);
  EXPECT_EQ(Solve(a, b), "lu 32");
}

TEST_P(AutoSolveTest, CholeskyGivesWayWhereItDoesNotApply) {
  const Numbers b = Random(kMedium, 1);
  EXPECT_EQ(Solve(RandomHermitian(kMedium, 1), b), "lu 32 after all");
  Numbers nearly = RandomHermitian(kMedium, 70);
  nearly(400, 300) += 1;
  EXPECT_EQ(Solve(nearly, b), "lu 32");
  if (is_single()) return;
  // A Gaussian process's kernel, with a little noise.
  Numbers kernel(kMedium, kMedium);
  for (int64_t i = 0; i < kMedium * kMedium; ++i) {
    const int64_t row = i % kMedium, col = i / kMedium;
    const auto distance = static_cast<double>(row - col);
    kernel.values[i] = std::exp(-distance * distance / 5000) + (distance == 0 ? 1e-9 : 0);
  }
  EXPECT_EQ(Solve(kernel, b), "cholesky 64 after all");
}

TEST_P(AutoSolveTest, ASingularMatrixEndsAsItDoesInAPlainLuEvenIfThereIsASolution) {
  for (const int64_t n : {int64_t{20}, kMedium}) {
    Numbers twin_rows = Random(n, n), zero_column = Random(n, n), laplacian(n, n);
    for (int64_t i = 0; i < n; ++i) {
      twin_rows(3, i) = twin_rows(11, i);
      zero_column(i, 6) = 0;
      laplacian(i, i) = i == 0 || i + 1 == n ? 1 : 2;
      if (i > 0) laplacian(i, i - 1) = laplacian(i - 1, i) = -1;
    }
    EXPECT_THAT(Solve(zero_column, zero_column * Random(n, 1)),
                testing::StartsWith("zero pivot in column 7"));
    EXPECT_THAT(Solve(laplacian, laplacian * Random(n, 1)),
                testing::StartsWith(absl::StrCat("zero pivot in column ", n)));
    const std::string outcome = Solve(twin_rows, twin_rows * Random(n, 1));
    EXPECT_TRUE(outcome.starts_with("zero pivot") || figures_["rcond"] < roundoff()) << outcome;
  }
}

TEST_P(AutoSolveTest, WhatIsNotFiniteIsRefused) {
  for (const int64_t n : {int64_t{20}, kMedium}) {
    Numbers a = Random(n, n), b = Random(n, 2);
    b(5, 1) = HUGE_VAL;
    EXPECT_THAT(Solve(a, b), testing::StartsWith("b holds NaN or infinity"));
    a(7, 9) = NAN;
    EXPECT_THAT(Solve(a, Random(n, 1), /*by_rows=*/true),
                testing::StartsWith("a holds NaN or infinity"));
    const double large = is_single() ? 1e30 : 1e200;
    EXPECT_THAT(
        Solve(Numbers::Diagonal(n, n, std::vector(n, 1 / large)), Numbers::Diagonal(n, 1, {large})),
        testing::StartsWith("the solution is not finite"));
  }
}

TEST_P(AutoSolveTest, ACopyBeyondTheQuotaIsAFailure) {
  static const SmallQuota kQuota(1 << 20);
  Use(Hardware::kCpu, &kQuota);
  EXPECT_THAT(Do("tiled_auto_solve", {Store(Random(600, 600)), Store(Random(600, 1))}),
              FailsWith(StatusCode::kResourceExhausted, "over the quota"));
}

TEST_P(AutoSolveTest, RoughProductsServeLargeSystemsOnAnyNumberOfCores) {
  if (is_single()) GTEST_SKIP() << "nothing is lower than f32";
  constexpr int64_t kLarge = 1270;
  const Numbers general = Random(kLarge, kLarge), definite = RandomHermitian(kLarge, 120),
                b = Random(kLarge, 1);
  for (const Hardware hardware : {Hardware::kCpu, Hardware::kSixteenCores}) {
    Use(hardware);
    EXPECT_EQ(Solve(general, b, hardware == Hardware::kCpu), "lu 32");
    EXPECT_LE(figures_["solver.refinements"], 6);
    const double error = figures_["backward_error"];
    Solve(general, b, hardware == Hardware::kCpu);
    EXPECT_EQ(figures_["backward_error"], error);
    EXPECT_EQ(Solve(definite, b), "cholesky 32");
    EXPECT_LE(figures_["solver.refinements"], 3);
  }
}

TEST_P(AutoSolveTest, ADominantDiagonalIsFactoredInBf16WhereThatIsFaster) {
  if (type() != scheduler::ElementType::kF64) GTEST_SKIP() << "one type is enough at this size";
  constexpr int64_t kLarge = 3000;
  Numbers a = Random(kLarge, kLarge);
  for (int64_t i = 0; i < kLarge; ++i) a(i, i) = 300;
  EXPECT_EQ(Solve(a, Random(kLarge, 1)), dense::cpu::HasFastBf16() ? "lu 16" : "lu 32");
}

TEST_P(AutoSolveTest, AnAcceleratorFactorsAndSolves) {
  Use(Hardware::kCudaDouble);
  EXPECT_EQ(Solve(Random(kMedium, kMedium), Random(kMedium, 2), /*by_rows=*/true, 128), "lu 32");
  EXPECT_EQ(report_.by_device[0].tasks, 0);
  EXPECT_EQ(Solve(RandomHermitian(60, 100), Random(60, 1), false, 16), Own("cholesky"));
  EXPECT_EQ(Solve(RandomHermitian(60, 1), Random(60, 1), false, 16), Own("lu") + " after all");
}

TEST_P(AutoSolveTest, TensorCoresKeepTheDigitsOfF32) {
  if (type() != scheduler::ElementType::kF64) GTEST_SKIP() << "one type is enough at this size";
  Use(Hardware::kCudaDouble);
  doubles::Driver& engine = doubles::GpuDouble::Cuda().engine();
  const int64_t before = engine.calls("cublasSetMathMode");
  EXPECT_EQ(Solve(Random(1200, 1200), Random(1200, 1), false, 300), "lu 32");
  EXPECT_GT(engine.calls("cublasSetMathMode"), before);
  EXPECT_LE(figures_["solver.refinements"], 5);
}

HETD_FOR_EVERY_TYPE(AutoSolveTest);

}  // namespace
}  // namespace hetd::test
