// The variants that LU factorisation is built from.
#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/dense/primitives/primitives.h"
#include "tests/conformance/variant_fixture.h"
#include "tests/support/status_matchers.h"

namespace hetd::conformance {
namespace {

using test::FailsWith;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int64_t kFirstRow = 50;

Matrix Dominant(int64_t n) {
  Matrix a = Matrix::Random(n, n, 1);
  for (int64_t i = 0; i < n; ++i) a(i, i) = static_cast<double>(n + 1);
  return a;
}

// L U, for factors that share one tall matrix.
Matrix Multiplied(const Matrix& factors) {
  const Matrix top = Matrix::Of(factors.cols(), factors.cols(), factors);
  return Product(Triangle(factors, /*upper=*/false, /*unit=*/true),
                 Triangle(top, /*upper=*/true, /*unit=*/false));
}

// Any rows at all: earlier ones and repeated ones too.
Matrix RandomPivots(int64_t count, int64_t rows, uint32_t seed) {
  std::mt19937 random(seed);
  std::uniform_int_distribution<int64_t> row(0, rows - 1);
  return Matrix::Of(count, 1, [&](int64_t, int64_t) { return kFirstRow + 1 + row(random); });
}

auto AreRowsOf(const Matrix& a) {
  return testing::Each(testing::AllOf(testing::Gt(kFirstRow), testing::Le(kFirstRow + a.rows())));
}

absl::Status BadPivot(int64_t col, bool is_zero) {
  return dense::BadPivot(kOriginColumn + col, dense::kNonzero, is_zero);
}

class LuTest : public VariantTest {
 protected:
  absl::Status FactorPanel(Matrix& a, Matrix& pivots) {
    pivots = Matrix(a.cols(), 1, kFirstRow + 1);
    return Run(dense::GetrfPanelKernel(), {Out(a), IndexOut(pivots)}, {Integer(kFirstRow)});
  }

  // With and without pivoting.
  void ExpectBothFail(const Matrix& a, const absl::Status& expected) {
    Matrix factors = a;
    EXPECT_EQ(Run(dense::GetrfKernel(), {Out(factors)}), expected);
    factors = a;
    Matrix pivots(0, 0);
    EXPECT_EQ(FactorPanel(factors, pivots), expected);
    EXPECT_THAT(pivots.values(), AreRowsOf(a));
  }
};

TEST_P(LuTest, Getrf) {
  ForEachLayout(1, [&] {
    for (const int64_t n : {1, 2, 16, 17, 83}) {
      const Matrix a = Dominant(n);
      Matrix factors = a;
      ASSERT_OK(Run(dense::GetrfKernel(), {Out(factors)}));
      EXPECT_TRUE(IsNear(Multiplied(factors), a, 32 * a(0, 0) * epsilon())) << "n = " << n;
    }
  });
}

TEST_P(LuTest, GetrfPanel) {
  constexpr std::pair<int, int> kSizes[] = {{1, 1}, {9, 1}, {7, 7}, {531, 17}, {71, 71}, {90, 43}};
  ForEachLayout(2, [&] {
    for (const auto& [rows, cols] : kSizes) {
      SCOPED_TRACE(absl::StrCat(rows, " x ", cols));
      const Matrix a = Matrix::Random(rows, cols, 1);
      Matrix factors = a;
      Matrix pivots(0, 0);
      ASSERT_OK(FactorPanel(factors, pivots));
      ASSERT_THAT(pivots.values(), AreRowsOf(a));
      EXPECT_TRUE(
          IsNear(Multiplied(factors), Exchanged(a, pivots, kFirstRow), 8 * cols * epsilon()));
      // No multiplier exceeds 1 if each pivot was the largest of its column.
      EXPECT_TRUE(IsNear(Triangle(factors, false, true), Matrix(rows, cols, 0), 1));
    }
  });
}

TEST_P(LuTest, TinyPivotsAreNotZero) {
  ForEachLayout(1, [&] {
    for (const double tiny :
         is_f64() ? std::vector{1e-306, 0x1p-1040} : std::vector{0x1p-120, 0x1p-135}) {
      SCOPED_TRACE(tiny);
      Matrix a = Matrix::FromRows({{0, tiny}, {tiny, 0}, {tiny / 2, -tiny}});
      Matrix pivots(0, 0);
      ASSERT_OK(FactorPanel(a, pivots));
      EXPECT_TRUE(IsEqual(a, Matrix::FromRows({{tiny, 0}, {0, tiny}, {0.5, -1}})));
      EXPECT_THAT(pivots.values(), testing::ElementsAre(kFirstRow + 2, kFirstRow + 2));

      a = Matrix::FromRows({{tiny, tiny}, {2 * tiny, 4 * tiny}});
      ASSERT_OK(Run(dense::GetrfKernel(), {Out(a)}));
      EXPECT_TRUE(IsEqual(a, Matrix::FromRows({{tiny, tiny}, {2, 2 * tiny}})));
    }
  });
}

TEST_P(LuTest, TheFirstBadPivotIsNamed) {
  ForEachLayout(1, [&] {
    ExpectBothFail(Matrix(1, 1, 0), BadPivot(0, /*is_zero=*/true));
    ExpectBothFail(Matrix::FromRows({{2, 4}, {1, 2}}), BadPivot(1, /*is_zero=*/true));
    ExpectBothFail(Matrix(19, 19, kNaN), BadPivot(0, /*is_zero=*/false));
    for (const int64_t col : {0, 21, 36}) {
      SCOPED_TRACE(col);
      for (const double bad : {0.0, kInfinity, kNaN}) {
        Matrix a = Dominant(37);
        for (int64_t i = 0; i < 37; ++i) {
          a(i, 36) = 0;
          a(i, col) = i >= col ? bad : 0;
        }
        ExpectBothFail(a, BadPivot(col, /*is_zero=*/bad == 0));
      }
    }
  });
}

// Whether it is chosen at once or not, its row becomes a pivot row in the end.
TEST_P(LuTest, OneNaNFailsASquarePanel) {
  ForEachLayout(1, [&] {
    Matrix a = Matrix::Random(37, 37, 1);
    a(30, 3) = kNaN;
    Matrix pivots(0, 0);
    EXPECT_THAT(FactorPanel(a, pivots),
                FailsWith(absl::StatusCode::kFailedPrecondition, "not finite"));
    EXPECT_THAT(pivots.values(), AreRowsOf(a));
  });
}

TEST_P(LuTest, Laswp) {
  constexpr std::tuple<int, int, int> kSizes[] = {
      {1, 1, 1}, {9, 1, 9}, {300, 35, 7}, {140, 17, 131}};
  ForEachLayout(2, [&] {
    for (const auto& [rows, cols, count] : kSizes) {
      for (const bool reverse : {false, true}) {
        const Matrix pivots = RandomPivots(count, rows, 1);
        Matrix a = Matrix::Random(rows, cols, 2);
        const Matrix expected = Exchanged(a, pivots, kFirstRow, reverse);
        ASSERT_OK(Run(dense::LaswpKernel(), {IndexIn(pivots), Out(a)},
                      {Integer(kFirstRow), Flag(reverse)}));
        EXPECT_TRUE(IsEqual(a, expected)) << rows << " rows, reverse " << reverse;
      }
    }
  });
}

TEST_P(LuTest, PivotIndicesOutsideTheTileAreRefused) {
  constexpr int64_t kRows = 12;
  constexpr int64_t kOutside[] = {kFirstRow, kFirstRow + kRows + 1, 0,
                                  std::numeric_limits<int32_t>::min(),
                                  std::numeric_limits<int32_t>::max()};
  ForEachLayout(0, [&] {
    for (const int64_t outside : kOutside) {
      SCOPED_TRACE(outside);
      Matrix pivots = RandomPivots(5, kRows, 1);
      pivots(3, 0) = static_cast<double>(outside);
      Matrix a = Matrix::Random(kRows, 3, 2);
      EXPECT_EQ(
          Run(dense::LaswpKernel(), {IndexIn(pivots), Out(a)}, {Integer(kFirstRow), Flag(false)}),
          dense::BadPivotIndex());
      EXPECT_EQ(
          Run(dense::LuUpdateKernel(), {In(Matrix::Random(kRows, 5, 3)), IndexIn(pivots), Out(a)},
              {Integer(kFirstRow)}),
          dense::BadPivotIndex());
    }
  });
}

TEST_P(LuTest, LuUpdate) {
  constexpr std::tuple<int, int, int> kSizes[] = {{1, 1, 1}, {7, 7, 3}, {40, 5, 1}, {83, 37, 19}};
  ForEachLayout(3, [&] {
    for (const auto& [rows, width, cols] : kSizes) {
      SCOPED_TRACE(absl::StrCat(rows, " x ", cols, " by a panel of ", width));
      const Matrix random = Matrix::Random(rows, width, 1);
      const Matrix panel = Matrix::Of(
          rows, width, [&](int64_t i, int64_t j) { return i > j ? random(i, j) / 16 : kNaN; });
      const Matrix pivots = RandomPivots(width, rows, 2);
      const Matrix a = Matrix::Random(rows, cols, 3);
      Matrix updated = a;
      ASSERT_OK(Run(dense::LuUpdateKernel(), {In(panel), IndexIn(pivots), Out(updated)},
                    {Integer(kFirstRow)}));

      // P a = [L₁ 0; L₂ I] updated
      const Matrix widened = Matrix::Of(
          rows, rows, [&](int64_t i, int64_t j) { return j < panel.cols() ? panel(i, j) : 0; });
      EXPECT_TRUE(IsNear(Product(Triangle(widened, /*upper=*/false, /*unit=*/true), updated),
                         Exchanged(a, pivots, kFirstRow), 64 * epsilon()));
    }
  });
}

HETD_RUN_ON_EVERY_TARGET(LuTest);

}  // namespace
}  // namespace hetd::conformance
