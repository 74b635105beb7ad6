// The element-wise variants and the reductions.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/conformance/variant_fixture.h"
#include "tests/support/status_matchers.h"

namespace hetd::conformance {
namespace {

constexpr std::pair<int64_t, int64_t> kShapes[] = {{1, 1},  {7, 1},    {1, 9},    {5, 3},
                                                   {3, 70}, {4099, 1}, {1, 4111}, {259, 19}};

class VectorTest : public VariantTest {
 protected:
  void ForEachShape(int operands, const std::function<void(int64_t, int64_t)>& body) {
    ForEachLayout(operands, [&] {
      for (const auto& [rows, cols] : kShapes) {
        SCOPED_TRACE(absl::StrCat(rows, " x ", cols));
        body(rows, cols);
      }
    });
  }

  // The one element that `kernel` writes after `operands`.
  double Reduced(const scheduler::Kernel& kernel, std::vector<Operand> operands) {
    Matrix result(1, 1, -99);
    operands.push_back(&kernel == &dense::ArgmaxKernel() ? IndexOut(result) : Out(result));
    EXPECT_OK(Run(kernel, operands));
    return result(0, 0);
  }
};

TEST_P(VectorTest, FillAndCopyOverwriteAnything) {
  ForEachShape(2, [&](int64_t rows, int64_t cols) {
    Matrix y(rows, cols, kNaN);
    ASSERT_OK(Run(dense::FillKernel(), {Out(y)}, {Real(-2.5)}));
    EXPECT_TRUE(IsEqual(y, Matrix(rows, cols, -2.5)));

    const Matrix x = Matrix::Random(rows, cols, 1);
    y = Matrix(rows, cols, kNaN);
    ASSERT_OK(Run(dense::CopyKernel(), {In(x), Out(y)}));
    EXPECT_TRUE(IsEqual(y, x));
  });
}

TEST_P(VectorTest, Axpy) {
  ForEachShape(2, [&](int64_t rows, int64_t cols) {
    const Matrix x = Matrix::SmallIntegers(rows, cols, 1);
    Matrix y = Matrix::SmallIntegers(rows, cols, 2);
    const Matrix expected =
        Matrix::Of(rows, cols, [&](int64_t i, int64_t j) { return y(i, j) - 1.5 * x(i, j); });
    ASSERT_OK(Run(dense::AxpyKernel(), {In(x), Out(y)}, {Real(-1.5)}));
    EXPECT_TRUE(IsEqual(y, expected));
  });
}

TEST_P(VectorTest, SignTakesZeroAsPositive) {
  ForEachShape(1, [&](int64_t rows, int64_t cols) {
    Matrix x = Matrix::SmallIntegers(rows, cols, 1);
    x(0, 0) = -0.0;
    const Matrix expected =
        Matrix::Of(rows, cols, [&](int64_t i, int64_t j) { return x(i, j) < 0 ? -0.25 : 0.25; });
    ASSERT_OK(Run(dense::SignKernel(), {Out(x)}, {Real(0.25)}));
    EXPECT_TRUE(IsEqual(x, expected));
  });
}

TEST_P(VectorTest, Alternate) {
  ForEachLayout(1, [&] {
    for (const int64_t n : {1, 2, 7, 4099}) {
      const auto last = static_cast<double>(std::max<int64_t>(n - 1, 1));
      const Matrix expected = Matrix::Of(n, 1, [&](int64_t i, int64_t) {
        return (i % 2 == 0 ? 0.5 : -0.5) * (1 + static_cast<double>(i) / last);
      });
      Matrix x(n, 1, kNaN);
      ASSERT_OK(Run(dense::AlternateKernel(), {Out(x)}, {Real(0.5)}));
      EXPECT_TRUE(IsNear(x, expected, 4 * epsilon())) << "n = " << n;
    }
  });
}

TEST_P(VectorTest, DotAndSum) {
  ForEachShape(2, [&](int64_t rows, int64_t cols) {
    const Matrix x = Matrix::SmallIntegers(rows, cols, 1);
    const Matrix y = Matrix::SmallIntegers(rows, cols, 2);
    const std::vector<double>& xs = x.values();
    EXPECT_EQ(Reduced(dense::DotKernel(), {In(x), In(y)}),
              std::inner_product(xs.begin(), xs.end(), y.values().begin(), 0.0));
    EXPECT_EQ(Reduced(dense::SumKernel(), {In(x)}), std::accumulate(xs.begin(), xs.end(), 0.0));
  });
}

TEST_P(VectorTest, ASumRepeatsBitForBit) {
  const Matrix x = Matrix::Random(301, 37, 1);
  const Matrix y = Matrix::Random(301, 37, 2);
  const auto sums = [&] {
    return std::pair(Reduced(dense::DotKernel(), {In(x), In(y)}),
                     Reduced(dense::SumKernel(), {In(x)}));
  };
  ForEachLayout(2, [&] { EXPECT_EQ(sums(), sums()); });
}

TEST_P(VectorTest, Norm1) {
  ForEachShape(1, [&](int64_t rows, int64_t cols) {
    Matrix a = Matrix::SmallIntegers(rows, cols, 1);
    double expected = 0;
    for (int64_t j = 0; j < cols; ++j) {
      double sum = 0;
      for (int64_t i = 0; i < rows; ++i) sum += std::abs(a(i, j));
      expected = std::max(expected, sum);
    }
    EXPECT_EQ(Reduced(dense::Norm1Kernel(), {In(a)}), expected);

    a(rows / 2, cols / 2) = kNaN;
    EXPECT_TRUE(std::isnan(Reduced(dense::Norm1Kernel(), {In(a)})));
  });
}

TEST_P(VectorTest, ArgmaxFindsTheFirstLargestAndAlwaysARow) {
  ForEachLayout(1, [&] {
    for (const int64_t n : {1, 2, 255, 1031}) {
      SCOPED_TRACE(n);
      EXPECT_EQ(Reduced(dense::ArgmaxKernel(), {In(Matrix(n, 1, 0))}), 0);

      Matrix x = Matrix::Random(n, 1, 1);
      x(n - 1, 0) = 2;
      EXPECT_EQ(Reduced(dense::ArgmaxKernel(), {In(x)}), n - 1);
      x(n / 5, 0) = -2;
      EXPECT_EQ(Reduced(dense::ArgmaxKernel(), {In(x)}), n / 5);

      EXPECT_THAT(Reduced(dense::ArgmaxKernel(), {In(Matrix(n, 1, kNaN))}),
                  testing::AllOf(testing::Ge(0), testing::Lt(n)));
    }
  });
}

// Three groups search it, and a fourth chooses among their findings.
TEST_P(VectorTest, ArgmaxOfALongColumnKeepsTheFirstOfEquals) {
  ForEachLayout(0, [&] {
    Matrix x = Matrix::Random(8200, 1, 1);
    x(8199, 0) = 2;
    EXPECT_EQ(Reduced(dense::ArgmaxKernel(), {In(x)}), 8199);
    x(4096, 0) = x(4352, 0) = -2;
    EXPECT_EQ(Reduced(dense::ArgmaxKernel(), {In(x)}), 4096);
    x(8192, 0) = kNaN;
    EXPECT_EQ(Reduced(dense::ArgmaxKernel(), {In(x)}), 8192);
    x(4095, 0) = std::numeric_limits<double>::infinity();
    EXPECT_EQ(Reduced(dense::ArgmaxKernel(), {In(x)}), 4095);
  });
}

HETD_RUN_ON_EVERY_TARGET(VectorTest);

}  // namespace
}  // namespace hetd::conformance
