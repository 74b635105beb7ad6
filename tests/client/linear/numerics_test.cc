// The generated matrices and the residual of `het solve`.

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string>
#include <vector>

#include "client/linear/generator.h"
#include "client/linear/residual.h"
#include "tests/support/status_matchers.h"

namespace hetd::linear {
namespace {

using formats::ColumnMajor;
using test::FailsWith;
using testing::ElementsAre;

template <typename T = double>
std::vector<T> Generate(const std::string& name, uint64_t seed = 0) {
  const Generator generator = Generator::Parse(name, seed).value();
  const int64_t n = generator.size();
  std::vector<T> values(n * n, std::numeric_limits<T>::quiet_NaN());
  generator.Fill(ColumnMajor(values.data(), n, n));
  return values;
}

TEST(GeneratorTest, TridiagonalHasFoursAndOnes) {
  EXPECT_THAT(Generate("tridiagonal:3"), ElementsAre(4, 1, 0, 1, 4, 1, 0, 1, 4));
  EXPECT_THAT(Generate("tridiagonal:1"), ElementsAre(4));
}

TEST(GeneratorTest, HpccgIsTheStencilWithXFastest) {
  const std::vector<double> a = Generate("hpccg:3,4,5");
  ASSERT_EQ(a.size(), 60 * 60);
  for (int j = 0; j < 60; ++j) {
    for (int i = 0; i < 60; ++i) {
      const bool touch = std::abs(i % 3 - j % 3) <= 1 && std::abs(i / 3 % 4 - j / 3 % 4) <= 1 &&
                         std::abs(i / 12 - j / 12) <= 1;
      ASSERT_EQ(a[i + 60 * j], i == j ? 27 : touch ? -1 : 0) << i << ", " << j;
    }
  }
}

TEST(GeneratorTest, RandomIsUniformAroundZeroAndFollowsItsSeed) {
  const std::vector<double> a = Generate("random:200", 7);
  double sum = 0;
  double squares = 0;
  for (const double value : a) {
    ASSERT_LE(std::abs(value), 0.5);
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(sum / a.size(), 0, 0.01);
  EXPECT_NEAR(squares / a.size(), 1.0 / 12, 0.002);
  EXPECT_EQ(Generate("random:200", 7), a);
  EXPECT_NE(Generate("random:200", 8), a);
  EXPECT_EQ(Generate<float>("random:200", 7), std::vector<float>(a.begin(), a.end()));
}

TEST(GeneratorTest, DominantAndSpdOutweighTheirRowsAndOnlySpdIsSymmetric) {
  for (const std::string name : {"dominant", "spd"}) {
    const std::vector<double> a = Generate(name + ":50");
    bool symmetric = true;
    for (int i = 0; i < 50; ++i) {
      double rest = 0;
      for (int j = 0; j < 50; ++j) {
        rest += i == j ? 0 : std::abs(a[i + 50 * j]);
        symmetric = symmetric && a[i + 50 * j] == a[j + 50 * i];
      }
      EXPECT_GT(a[i + 50 * i], rest) << name;
    }
    EXPECT_EQ(symmetric, name == "spd");
  }
}

TEST(GeneratorTest, RefusesBadSizes) {
  for (const std::string name :
       {"random:", "random:0", "random:-3", "random:1.5", "random:2,2", "spd:x", "hpccg:2,2",
        "hpccg:2,0,2", "hpccg:4294967296,4294967296,2", "random:99999999999999999999"}) {
    EXPECT_THAT(Generator::Parse(name, 0), FailsWith(absl::StatusCode::kInvalidArgument, name));
  }
  EXPECT_FALSE(Generator::IsNamedBy("random.npy"));
  EXPECT_FALSE(Generator::IsNamedBy("./random:3"));
}

template <typename T = double>
double Residual(const std::vector<T>& a, const std::vector<T>& x, const std::vector<T>& b) {
  const int64_t n = std::lround(std::sqrt(a.size()));
  return ResidualOf(ColumnMajor(a.data(), n, n), ColumnMajor(x.data(), n, x.size() / n),
                    ColumnMajor(b.data(), n, b.size() / n))
      .scaled;
}

// a = [1 2; 3 4] and x = (1, 1) give (3, 7): 1 off, against 7 · 1 + 8.
constexpr double kExpected = 1.0 / (2 * 15);

TEST(ResidualTest, IsHplsFormulaInTheTypesOwnRoundoff) {
  EXPECT_DOUBLE_EQ(Residual<double>({1, 3, 2, 4}, {1, 1}, {3, 8}), kExpected * 0x1p53);
  EXPECT_DOUBLE_EQ(Residual<float>({1, 3, 2, 4}, {1, 1}, {3, 8}), kExpected * 0x1p24);
}

TEST(ResidualTest, TakesTheWorstColumnOnItsOwnScale) {
  EXPECT_DOUBLE_EQ(Residual<double>({1, 3, 2, 4}, {8e9, 8e9, 1, 1, 0, 0}, {24e9, 56e9, 3, 8, 0, 0}),
                   kExpected * 0x1p53);
}

TEST(ResidualTest, IsTheSameAtEveryMagnitude) {
  for (const auto& [s, t] : {std::pair{0x1p1021, 0.5},
                             {0x1p-1070, 1.0},
                             {0x1p-1000, 0x1p1000},
                             {0x1p1000, 0x1p-1060},
                             {0x1p-500, 0x1p-560}}) {
    EXPECT_DOUBLE_EQ(Residual<double>({s, 3 * s, 2 * s, 4 * s}, {t, t}, {s * t * 3, s * t * 8}),
                     kExpected * 0x1p53)
        << s << ", " << t;
  }
}

TEST(ResidualTest, IsZeroForZeroAndLargeForASolutionThatUnderflowed) {
  EXPECT_EQ(Residual<double>({2}, {0}, {0}), 0);
  EXPECT_EQ(Residual<double>({1e300}, {0}, {1e-300}), 0x1p53);
}

}  // namespace
}  // namespace hetd::linear
