// Eigenvalues and the SVD, against spectra that are known and against their defining equations.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <string>
#include <vector>

#include "tests/kernels/methods_fixture.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using absl::StatusCode;
using Values = std::vector<double>;

struct Form {
  int64_t count = 0;  // All by default.
  int64_t tile = 0;
  bool by_rows = false;
  bool upper_or_full = false;
};

class SpectraTest : public MethodsTest {
 protected:
  // LAPACK's testers allow 20 to 50 times n ε, in the 1-norm.
  static double Limit(const Numbers& a) {
    return 10 * (2 + std::sqrt(std::max(a.rows, a.cols))) * roundoff();
  }

  Values LoadValues(const Tile& tile) {
    Values values;
    for (const Number x : Load(tile).values) values.push_back(x.real());
    return values;
  }
  static void ExpectOrthonormal(const Numbers& q) {
    EXPECT_LT((q.Adjoint() * q - Numbers::Diagonal(q.cols, q.cols, Values(q.cols, 1))).Largest(),
              Limit(q));
  }
  static void ExpectNear(const Values& actual, const Values& expected, double tolerance) {
    EXPECT_THAT(actual, testing::Pointwise(testing::DoubleNear(tolerance), expected));
  }

  // Checks the vectors, and that the values are the same without them.
  Values Eigh(Numbers a, Form form = {}) {
    const int64_t n = a.rows, k = form.count > 0 ? form.count : n;
    a = Load(Store(a));
    Numbers half = a;
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < j; ++i) (form.upper_or_full ? half(j, i) : half(i, j)) = NAN;
      half(j, j).imag(7);
    }
    const Tile given = Store(half, form.by_rows), w = Make(k, 1, false, PartOf(type()));
    const Tile z = Make(n, k, form.by_rows, type());
    EXPECT_OK(Do("tiled_eigh", {given, w}, {form.upper_or_full, form.tile}));
    const Values alone = LoadValues(w);
    EXPECT_OK(Do("tiled_eigh", {given, w, z}, {form.upper_or_full, form.tile}));
    const Values values = LoadValues(w);
    const double norm = std::max({a.Largest(), std::abs(values.front()), values.back()});
    ExpectNear(alone, values, Limit(a) * norm);
    EXPECT_TRUE(std::ranges::is_sorted(values));
    const Numbers vectors = Load(z);
    ExpectOrthonormal(vectors);
    EXPECT_LE((a * vectors - vectors * Numbers::Diagonal(k, k, values)).Largest(), Limit(a) * norm);
    return values;
  }

  Values Svd(Numbers a, Form form = {}) {
    const int64_t m = a.rows, n = a.cols, k = form.count > 0 ? form.count : std::min(m, n);
    const Tile given = Store(a, form.by_rows), s = Make(k, 1, false, PartOf(type()));
    const Tile u = Make(m, form.upper_or_full ? m : k, form.by_rows, type());
    const Tile vh = Make(form.upper_or_full ? n : k, n, form.by_rows, type());
    a = Load(given);
    EXPECT_OK(Do("tiled_svd", {given, s}, {form.tile}));
    const Values alone = LoadValues(s);
    EXPECT_OK(Do("tiled_svd", {given, s, u, vh}, {form.tile}));
    const Values values = LoadValues(s);
    const double tolerance = Limit(a) * values.front();
    ExpectNear(alone, values, tolerance);
    EXPECT_TRUE(std::ranges::is_sorted(values, std::greater()));
    EXPECT_GE(values.back(), 0);
    const Numbers left = Load(u), right = Load(vh).Adjoint();
    ExpectOrthonormal(left);
    ExpectOrthonormal(right);
    EXPECT_LE((a * right - left * Numbers::Diagonal(left.cols, right.cols, values)).Largest(),
              tolerance);
    EXPECT_LE(
        (a.Adjoint() * left - right * Numbers::Diagonal(right.cols, left.cols, values)).Largest(),
        tolerance);
    EXPECT_EQ(Load(given).values, a.values);
    return values;
  }

  Numbers RandomHermitian(int64_t n) {
    const Numbers a = Random(n, n);
    return a - (Numbers(n, n) - a.Adjoint());
  }

  // Descending from 1.
  static std::map<std::string, Values> HardSpectra(int64_t n) {
    std::map<std::string, Values> all;
    for (int64_t i = 0; i < n; ++i) {
      const double part = static_cast<double>(i) / static_cast<double>(n - 1);
      all["graded"].push_back(std::pow(roundoff(), 1.5 * part));
      all["one large"].push_back(i == 0 ? 1 : roundoff());
      all["one small"].push_back(i + 1 < n ? 1 : roundoff());
      all["clustered"].push_back(1 - std::floor(4 * part) / 5 -
                                 3 * roundoff() * static_cast<double>(i));
      all["close"].push_back(1 - std::sqrt(roundoff()) * part);
      all["low rank"].push_back(i < 5 ? 1 - part : 0);
    }
    return all;
  }
};

TEST_P(SpectraTest, EighTakesAnySizeEitherLayoutAndEitherTriangle) {
  int64_t turn = 0;
  for (const int64_t n : {1, 2, 3, 15, 16, 17, 18, 32, 33, 50, 97, 131}) {
    for (const int64_t tile : {0, 16}) {
      SCOPED_TRACE(testing::Message() << "n " << n << ", tile " << tile);
      Eigh(RandomHermitian(n), {0, tile, turn % 3 == 0, turn % 4 > 1});
      ++turn;
    }
  }
}

TEST_P(SpectraTest, SvdTakesAnyShapeEitherLayoutThinOrFull) {
  int64_t turn = 0;
  for (const int64_t m : {1, 2, 16, 17, 49, 70}) {
    for (const int64_t n : {1, 3, 17, 48, 70, 150}) {
      for (const bool is_full : {false, true}) {
        SCOPED_TRACE(testing::Message() << m << " x " << n << ", full " << is_full);
        Svd(turn % 5 < 2 ? Random(m, n) : Random(n, m),
            {0, turn % 7 < 3 ? 16 : 0, turn % 3 == 0, is_full});
        ++turn;
      }
    }
  }
}

TEST_P(SpectraTest, ClusteredAndGradedSpectraAreFound) {
  constexpr int64_t kOrder = 83;
  const Numbers q = RandomUnitary(kOrder), p = RandomUnitary(kOrder);
  for (auto [name, values] : HardSpectra(kOrder)) {
    SCOPED_TRACE(name);
    const Numbers general = q * Numbers::Diagonal(kOrder, kOrder, values) * p;
    ExpectNear(Svd(general), values, Limit(q));
    ExpectNear(Svd(general, {.count = 9}), {values.begin(), values.begin() + 9}, Limit(q));
    for (int64_t i = 0; i < kOrder; i += 3) values[i] = -values[i];
    Numbers a = q * Numbers::Diagonal(kOrder, kOrder, values) * q.Adjoint();
    for (int64_t i = 0; i < kOrder; ++i) a(i, i).imag(0);
    std::ranges::sort(values);
    ExpectNear(Eigh(a), values, Limit(q));
    ExpectNear(Eigh(a, {.count = 9}), {values.end() - 9, values.end()}, Limit(q));
  }
}

TEST_P(SpectraTest, TheLargestAreThoseOfTheWholeSpectrum) {
  const Numbers a = RandomHermitian(120), b = Random(90, 140);
  const Values eigenvalues = Eigh(a), singular = Svd(b);
  for (const int64_t count : {1, 2, 18, 60}) {
    EXPECT_EQ(Eigh(a, {count}), Values(eigenvalues.end() - count, eigenvalues.end()));
    EXPECT_EQ(Svd(b, {count}), Values(singular.begin(), singular.begin() + count));
  }
}

// These reach divide and conquer as they are.
TEST_P(SpectraTest, HardTridiagonalAndBidiagonalMatricesKeepTheirVectorsOrthogonal) {
  constexpr int64_t kOrder = 105;
  using Element = std::function<double(int64_t)>;
  const auto graded = [](int64_t i) { return std::pow(0.5, i); };
  const auto wild = [&](int64_t) {
    return std::pow(roundoff(), static_cast<double>(random_() % 64) / 32);
  };
  const std::vector<std::pair<Element, Element>> cases = {
      {[](int64_t i) { return std::abs(i % 21 - 10); },
       [](int64_t i) { return i % 21 == 20 ? std::sqrt(roundoff()) : 1; }},  // Wilkinson's, glued.
      {[](int64_t) { return 0; }, [](int64_t) { return 1; }},
      {[](int64_t i) { return i % 3; }, [](int64_t i) { return i % 7; }},
      {[](int64_t) { return 1; }, [](int64_t) { return 20 * roundoff(); }},
      {[](int64_t) { return 1e-3; }, [](int64_t) { return -1; }},
      {graded, graded},
      {wild, wild}};
  for (size_t which = 0; which < cases.size(); ++which) {
    SCOPED_TRACE(which);
    Numbers a(kOrder, kOrder);
    for (int64_t i = 0; i < kOrder; ++i) a(i, i) = cases[which].first(i);
    for (int64_t i = 1; i < kOrder; ++i) a(i - 1, i) = cases[which].second(i - 1);
    for (const int64_t count : {0, 20}) Svd(a, {count});
    for (int64_t i = 1; i < kOrder; ++i) a(i, i - 1) = a(i - 1, i);
    for (const int64_t count : {0, 20}) Eigh(a, {count});
  }
}

TEST_P(SpectraTest, TheSecondDifferenceHasItsTextbookEigenvalues) {
  constexpr int64_t kOrder = 200;
  Numbers a = Numbers::Diagonal(kOrder, kOrder, Values(kOrder, 2));
  Values expected;
  for (int64_t i = 0; i < kOrder; ++i) {
    if (i > 0) a(i, i - 1) = a(i - 1, i) = -1;
    expected.push_back(2 -
                       2 * std::cos(std::numbers::pi * static_cast<double>(i + 1) / (kOrder + 1)));
  }
  ExpectNear(Eigh(a), expected, Limit(a));
}

TEST_P(SpectraTest, ADiagonalOrZeroMatrixGivesExactValues) {
  const Numbers a = Numbers::Diagonal(4, 4, {3, -0x1p-100, 0, -5});
  EXPECT_EQ(Eigh(a), (Values{-5, -0x1p-100, 0, 3}));
  EXPECT_EQ(Svd(a), (Values{5, 3, 0x1p-100, 0}));
  EXPECT_EQ(Eigh(Numbers(40, 40)), Values(40));
  EXPECT_EQ(Svd(Numbers(40, 35)), Values(35));
}

TEST_P(SpectraTest, NothingOverflowsOrUnderflowsNearTheEndsOfTheRange) {
  const Numbers a = Load(Store(RandomHermitian(40)));
  const Values eigenvalues = Eigh(a), singular = Svd(a);
  for (const int sign : {-1, 1}) {
    const double scale = std::ldexp(1, sign * (is_single() ? 110 : 1000));
    const Numbers scaled = a * Numbers::Diagonal(40, 40, Values(40, scale));
    EXPECT_NEAR(Eigh(scaled).back() / scale / eigenvalues.back(), 1, Limit(a));
    EXPECT_NEAR(Svd(scaled).front() / scale / singular.front(), 1, Limit(a));
  }
}

TEST_P(SpectraTest, NanOrInfinityFailsEveryOutput) {
  for (const double bad : {std::nan(""), -HUGE_VAL}) {
    Numbers a = RandomHermitian(50);
    a(41, 20) = bad;
    const Tile values = Make(50, 1, false, PartOf(type())), vectors = Make(50, 50, false, type());
    const auto refusal = FailsWith(StatusCode::kInvalidArgument, "a holds NaN or infinity");
    for (const char* name : {"tiled_eigh", "tiled_svd"}) {
      EXPECT_THAT(Do(name, {Store(a), values, vectors}), refusal);
      EXPECT_THAT(OutcomeOf(rig_->View(vectors)), refusal);
    }
  }
}

TEST_P(SpectraTest, AWorkspaceBeyondTheQuotaIsAFailure) {
  static const SmallQuota kQuota(1 << 20);
  Use(Hardware::kCpu, &kQuota);
  const Tile a = Store(Numbers(800, 800)), values = Make(800, 1, false, PartOf(type()));
  for (const char* name : {"tiled_eigh", "tiled_svd"}) {
    EXPECT_THAT(Do(name, {a, values, Make(800, 800, false, type())}),
                FailsWith(StatusCode::kResourceExhausted, "over the quota"));
  }
}

// Large enough for the wider band, for sweeps on several cores, and for merges in tasks.
TEST_P(SpectraTest, ManyCoresGiveTheSameBitsEachTime) {
  Use(Hardware::kSixteenCores);
  const Numbers a = RandomHermitian(530);
  const Values eigenvalues = Eigh(a, {.count = 110});
  EXPECT_EQ(Eigh(a, {.count = 3}), Values(eigenvalues.end() - 3, eigenvalues.end()));
  const Values singular = Svd(a, {.count = 110});
  EXPECT_NE(std::ranges::find_if(
                singular,
                [&](double value) { return std::abs(value / eigenvalues.back() - 1) < Limit(a); }),
            singular.end());
}

TEST_P(SpectraTest, AnAcceleratorDoesAllButTheStepsInTheCache) {
  Use(Hardware::kCudaDouble);
  Eigh(RandomHermitian(70), {.tile = 32});
  EXPECT_GT(report_.tasks_by_kernel[catalog_.Find("larfb")], 0);
  EXPECT_EQ(report_.by_device[0].tasks, 0);
  Svd(Random(45, 60), {.tile = 32});
  Svd(Random(100, 35), {.by_rows = true, .upper_or_full = true});
  EXPECT_EQ(report_.by_device[0].tasks, 0);
  Use(Hardware::kCpuAndCudaDouble);
  Eigh(RandomHermitian(135));
  Svd(Random(60, 50));
}

HETD_FOR_EVERY_TYPE(SpectraTest);

}  // namespace
}  // namespace hetd::test
