// The dense algorithms on the real CPU back end, in one process, against plain loops.
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/catalog.h"
#include "tests/scheduler/rig.h"
#include "tests/support/reference.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using absl::StatusCode;
using scheduler::Buffer;
using scheduler::Call;
using scheduler::ElementType;
using scheduler::RunReport;
using scheduler::Scalar;
using scheduler::Tile;

Scalar Int(int64_t value) { return Scalar::Integer(value); }

template <typename T>
class DenseTest : public testing::Test {
 protected:
  static constexpr ElementType kType = sizeof(T) == 4 ? ElementType::kF32 : ElementType::kF64;

  // Inside a larger buffer, so that its stride and origin are not the trivial ones.
  Tile Make(int64_t rows, int64_t cols, bool by_rows = false, ElementType type = kType) {
    if (by_rows) return Make(cols, rows, false, type).Transposed();
    return Tile::Of(*buffers_.emplace_back(Buffer::Scratch("a", type, rows + 3, cols)))
        .Rows(2, rows);
  }
  template <typename Element = T>
  static Element& At(const Tile& tile, int64_t i = 0, int64_t j = 0) {
    return *reinterpret_cast<Element*>(tile.buffer->At(tile.Block(i, j, 1, 1).rect));
  }
  Tile Store(const Dense& a, bool by_rows = false) {
    const Tile tile = Make(a.rows, a.cols, by_rows);
    for (int64_t i = 0; i < a.rows * a.cols; ++i) At(tile, i % a.rows, i / a.rows) = a.values[i];
    return tile;
  }
  static Dense Load(const Tile& tile) {
    Dense a(tile.rows(), tile.cols());
    for (int64_t i = 0; i < a.rows * a.cols; ++i) a.values[i] = At(tile, i % a.rows, i / a.rows);
    return a;
  }
  Tile Pivots(int64_t n) { return Make(n, 1, false, ElementType::kI32); }
  static std::vector<int32_t> LoadPivots(const Tile& tile) {
    return {&At<int32_t>(tile), &At<int32_t>(tile) + tile.rows()};
  }

  absl::Status Do(const std::string& name, const std::vector<Tile>& tiles,
                  const std::vector<Scalar>& scalars = {}) {
    Call call{.kernel = catalog_.Find(name)};
    for (const Tile& tile : tiles) call.operands.push_back({tile});
    call.scalars.assign(scalars.begin(), scalars.end());
    HETD_RETURN_IF_ERROR(Bind(call));
    report_ = rig_.Run(Program(std::move(call)));
    return OutcomeOf(report_);
  }

  double Rcond(const Dense& a) {
    const Tile lu = Store(a), norm = Make(1, 1), rcond = Make(1, 1);
    EXPECT_OK(Do("tiled_norm1", {lu, norm}, {Int(16)}));
    EXPECT_OK(Do("tiled_lu", {lu, Pivots(a.rows)}, {Int(16)}));
    EXPECT_OK(Do("tiled_lu_rcond", {lu, norm, rcond}, {Int(16)}));
    return At(rcond);
  }

  const kernels::Catalog catalog_;
  Rig rig_{cpu::CpuBackend().discover({}).value()};
  std::vector<std::shared_ptr<Buffer>> buffers_;
  RunReport report_;
};

using Precisions = testing::Types<float, double>;
TYPED_TEST_SUITE(DenseTest, Precisions);

TYPED_TEST(DenseTest, LuFactorsAndSolvesAnySizeInEitherLayout) {
  for (const int64_t n : {1, 2, 7, 64, 131, 257}) {
    for (const int64_t edge : {0, 5, 32, 1000}) {
      for (const bool by_rows : {false, true}) {
        SCOPED_TRACE(testing::Message()
                     << "n " << n << ", edge " << edge << ", by rows " << by_rows);
        const Dense a = Dense::Random(n, n, n);
        const Dense b = Dense::Random(n, edge == 5 ? 11 : 1, 1);
        const Tile lu = this->Store(a, by_rows), x = this->Store(b, n % 2 == 1),
                   pivots = this->Pivots(n);
        ASSERT_OK(this->Do("tiled_lu", {lu, pivots}, {Int(edge)}));
        EXPECT_EQ(this->report_.bytes_copied, 0);
        EXPECT_LT(FactorResidual(a, this->Load(lu), this->LoadPivots(pivots), kRoundoff<TypeParam>),
                  30);
        ASSERT_OK(this->Do("tiled_lu_solve", {lu, pivots, x}, {Int(edge)}));
        EXPECT_LT(SolveResidual(a, this->Load(x), b, kRoundoff<TypeParam>), 16);
      }
    }
  }
}

TYPED_TEST(DenseTest, PivotsAreChosenOverTheWholeColumn) {
  const Dense a = Dense::Random(300, 300, 7);
  const Tile lu = this->Store(a), pivots = this->Pivots(300);
  ASSERT_OK(this->Do("tiled_lu", {lu, pivots}, {Int(16)}));
  const Dense factors = this->Load(lu);
  for (int64_t j = 0; j < 300; ++j) {
    for (int64_t i = j + 1; i < 300; ++i) ASSERT_LE(std::abs(factors(i, j)), 1);
  }
  if (sizeof(TypeParam) == 8) {
    std::vector<int32_t> expected;
    EXPECT_LT(LargestDifference(factors, Factor(a, &expected)), 1e-10);
    EXPECT_EQ(this->LoadPivots(pivots), expected);
  }
}

TYPED_TEST(DenseTest, TheUnpivotedGraphHasTheTextbookTaskCountsAndFactors) {
  for (const auto& [grid, tasks] :
       {std::pair{4, 30}, {8, 204}, {16, 1496}, {32, 11440}, {64, 89440}}) {
    const int64_t n = grid * 5 - 2;
    const Dense a = Dense::Random(n, n, grid, static_cast<double>(n));
    const Tile lu = this->Store(a, grid == 8);
    ASSERT_OK(this->Do("tiled_lu_nopivot", {lu}, {Int(5)}));
    EXPECT_EQ(this->report_.tasks, tasks);
    EXPECT_EQ(this->report_.tasks_by_kernel[this->catalog_.Find("getrf")], grid);
    EXPECT_EQ(this->report_.tasks_by_kernel[this->catalog_.Find("trsm")], grid * (grid - 1));
    EXPECT_LT(FactorResidual(a, this->Load(lu), {}, kRoundoff<TypeParam>), 30);
    EXPECT_LT(LargestDifference(this->Load(lu), Factor(a, nullptr)),
              100 * n * kRoundoff<TypeParam>);
  }
}

TYPED_TEST(DenseTest, ABreakdownNamesItsColumn) {
  Dense a = Dense::Random(100, 100, 3, 100);
  for (int64_t i = 0; i < 100; ++i) a(i, 76) = 0;
  const auto zero = FailsWith(StatusCode::kFailedPrecondition, "zero pivot in column 77 ");
  EXPECT_THAT(this->Do("tiled_lu", {this->Store(a), this->Pivots(100)}, {Int(32)}), zero);
  EXPECT_THAT(this->Do("tiled_lu_nopivot", {this->Store(a)}, {Int(32)}), zero);
}

TYPED_TEST(DenseTest, NanOrInfinityAnywhereFailsTheFactorisation) {
  for (const double bad : {std::nan(""), std::numeric_limits<double>::infinity()}) {
    for (int64_t place = 0; place < 40 * 40; place += 37) {
      Dense a(40, 40);
      for (int64_t i = 0; i < 40; ++i) a(i, i) = 1;
      a.values[place] = bad;
      EXPECT_THAT(this->Do("tiled_lu", {this->Store(a), this->Pivots(40)}, {Int(16)}),
                  FailsWith(StatusCode::kFailedPrecondition, "not finite"))
          << bad << " at " << place;
    }
  }
}

TYPED_TEST(DenseTest, PivotsHaveNoAbsoluteCutOff) {
  using Limits = std::numeric_limits<TypeParam>;
  for (const double tiny : {Limits::min() * 64.0, Limits::min() / 1024.0}) {
    Dense a(2, 2), b(2, 2);
    a.values = {0, tiny, tiny, 0};
    b.values = {tiny, 2 * tiny, 0, tiny};
    const Tile lu = this->Store(a), x = this->Store(b), pivots = this->Pivots(2);
    ASSERT_OK(this->Do("tiled_lu", {lu, pivots}));
    ASSERT_OK(this->Do("tiled_lu_solve", {lu, pivots, x}));
    EXPECT_EQ(this->Load(x).values, (std::vector<double>{2, 1, 1, 0}));
    EXPECT_NEAR(this->Rcond(a), 1, 1e-2);
  }
}

TYPED_TEST(DenseTest, ATriangleMayHaveADiagonalWithoutReciprocals) {
  constexpr int64_t kOrder = 16, kSides = 100;
  for (int choices = 0; choices < 8; ++choices) {
    const bool is_upper = choices & 1, by_rows = choices & 2;
    const double scale = choices & 4 ? std::numeric_limits<TypeParam>::min() / 1024.0 : 1;
    Dense t(kOrder, kOrder), x(kOrder, kSides);
    for (int64_t j = 0; j < kOrder; ++j) {
      for (int64_t i = j; i < kOrder; ++i)
        (is_upper ? t(j, i) : t(i, j)) = (i == j ? 4 : 1) * scale;
    }
    for (size_t i = 0; i < x.values.size(); ++i) x.values[i] = static_cast<double>(i % 7);
    const Tile b = this->Store(Multiply(t, x), by_rows);
    ASSERT_OK(this->Do("trsm", {this->Store(t), b}, {Int(is_upper)}));
    EXPECT_EQ(this->Load(b).values, x.values) << choices;
  }
}

// The edges start updates within slivers and off their columns, and split the inner dimension.
TYPED_TEST(DenseTest, CholeskyUpdatesFromItsPackedPanels) {
  for (const auto& [n, edge] : {std::pair{701, 64}, {701, 70}, {701, 96}, {1601, 520}}) {
    Dense a = Dense::Random(n, n, 1, n);
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < j; ++i) a(i, j) = a(j, i);
    }
    const Dense b = Dense::Random(n, 1, 2);
    const Tile l = this->Store(a), x = this->Store(b);
    ASSERT_OK(this->Do("tiled_cholesky", {l}, {Int(edge)}));
    ASSERT_OK(this->Do("tiled_cholesky_solve", {l, x}));
    EXPECT_LT(SolveResidual(a, this->Load(x), b, kRoundoff<TypeParam>), 0.1) << edge;
  }
}

TYPED_TEST(DenseTest, TheConditionEstimateIsCloseAndNeverTooSmall) {
  for (const int64_t n : {1, 3, 40, 90}) {
    for (uint64_t seed = 0; seed < 5; ++seed) {
      const Dense a = Dense::Random(n, n, seed);
      const double exact = 1 / (Norm1(a) * Norm1(Inverse(a)));
      EXPECT_THAT(this->Rcond(a) / exact, testing::AllOf(testing::Gt(0.99), testing::Lt(3)));
    }
  }
}

TYPED_TEST(DenseTest, AFailedFactorisationFailsItsEstimate) {
  const Tile lu = this->Make(20, 20), rcond = this->Make(1, 1);
  EXPECT_FALSE(this->Do("tiled_lu", {lu, this->Pivots(20)}).ok());
  EXPECT_FALSE(this->Do("tiled_lu_rcond", {lu, this->Make(1, 1), rcond}).ok());
  EXPECT_THAT(OutcomeOf(this->rig_.View(rcond)),
              FailsWith(StatusCode::kFailedPrecondition, "column 1"));
}

TYPED_TEST(DenseTest, GemmInEveryLayout) {
  const Dense a = Dense::Random(37, 4100, 1), b = Dense::Random(4100, 29, 2);
  const Dense product = Multiply(a, b);
  for (int layouts = 0; layouts < 8; ++layouts) {
    const double beta = layouts % 3 == 0 ? 0 : 0.5;
    Dense c = Dense::Random(37, 29, 3), expected = c;
    for (size_t i = 0; i < c.values.size(); ++i) {
      expected.values[i] = 2 * product.values[i] + beta * c.values[i];
      if (beta == 0) c.values[i] = std::nan("");
    }
    const Tile result = this->Store(c, layouts & 4);
    ASSERT_OK(this->Do("tiled_gemm",
                       {this->Store(a, layouts & 1), this->Store(b, layouts & 2), result},
                       {Scalar::Real(2), Scalar::Real(beta), Int(14)}));
    EXPECT_LT(LargestDifference(this->Load(result), expected), 2 * 4100 * kRoundoff<TypeParam>);
  }
}

TYPED_TEST(DenseTest, AxpyAndDotSplitIntoChunksAndRepeatExactly) {
  for (const auto& [rows, cols] : {std::pair{300'001, 1}, {1, 300'001}, {701, 503}}) {
    const Dense x = Dense::Random(rows, cols, 1);
    Dense y = Dense::Random(rows, cols, 2);
    const Tile left = this->Store(x, rows == 701), right = this->Store(y),
               result = this->Make(1, 1);
    ASSERT_OK(this->Do("tiled_axpy", {left, right}, {Scalar::Real(0.5)}));
    EXPECT_EQ(this->report_.tasks, 3);
    double dot = 0;
    for (size_t i = 0; i < y.values.size(); ++i)
      dot += x.values[i] * (y.values[i] += 0.5 * x.values[i]);
    EXPECT_LE(LargestDifference(this->Load(right), y), 2 * kRoundoff<TypeParam>);

    ASSERT_OK(this->Do("tiled_dot", {left, right, result}));
    const TypeParam first = this->At(result);
    EXPECT_NEAR(first / dot, 1, 1000 * kRoundoff<TypeParam>);
    ASSERT_OK(this->Do("tiled_dot", {left, right, result}));
    EXPECT_EQ(this->At(result), first);
  }
}

TYPED_TEST(DenseTest, BadCallsAreRefusedByName) {
  const Tile a = this->Make(4, 4), b = this->Make(3, 2);
  const auto refused = [](const char* text) {
    return FailsWith(StatusCode::kInvalidArgument, text);
  };
  EXPECT_THAT(this->Do("tiled_lu", {a}), refused("it takes 2 tiles (a, pivots), not 1"));
  EXPECT_THAT(this->Do("axpy", {a, a}), refused("it takes 1 scalars (alpha), not 0"));
  EXPECT_THAT(this->Do("axpy", {a, a}, {Int(1)}), refused("overlaps"));
  EXPECT_THAT(this->Do("tiled_lu", {b, this->Pivots(3)}), refused("pivots is 3 x 1, not 2 x 1"));
  EXPECT_THAT(this->Do("tiled_lu", {a, this->Make(4, 1)}), refused("not i32"));
  EXPECT_THAT(this->Do("tiled_lu", {a, this->Pivots(4)}, {Int(-1)}), refused("edge cannot be -1"));
  EXPECT_THAT(this->Do("tiled_lu", {a, this->Pivots(4)}, {Scalar::Real(1.5)}),
              refused("an integer"));
  EXPECT_THAT(this->Do("trsm", {a, b}), refused("b is 3 x 2, not 4 x 2"));
  EXPECT_THAT(this->Do("getrf", {this->Pivots(1)}),
              refused("a is i32, not f32, f64, cf32 or cf64"));
  EXPECT_THAT(this->Do("geqrf", {b.Transposed(), this->Make(3, 1), this->Make(3, 3)}),
              refused("a is 2 x 3, and needs at least as many rows as columns"));
  EXPECT_THAT(this->Do("asum", {a, this->Make(1, 3)}), refused("size is 1 x 3, not 1 x 4"));
  EXPECT_THAT(this->Do("copy", {a, this->Make(4, 4, false, ElementType::kComplexF64)}),
              refused("y is cf64, not f32 or f64"));
  EXPECT_THAT(this->Do("laswp", {this->Pivots(4), b}), refused("4 pivots are too many for 3 rows"));
  EXPECT_THAT(this->Do("laswp", {this->Pivots(4), a}, {Int(-1)}),
              refused("first_row cannot be -1"));
  EXPECT_THAT(this->Do("batch_cholesky", {a, this->Pivots(2).Transposed()}, {Int(2)}),
              refused("in each problem, a is 4 x 2, not 4 x 4"));
  // Only algorithms may give a packed copy.
  EXPECT_THAT(this->Do("gemm", {a, a, this->Make(4, 4), a}, {Int(1), Int(0)}),
              refused("it takes 3 tiles (a, b, c), not 4"));
  EXPECT_EQ(this->catalog_.Find("pack"), nullptr);
  EXPECT_THAT(this->Do("tiled_lu_solve", {a, this->Pivots(4), this->Make(4, 1)}),
              FailsWith(StatusCode::kFailedPrecondition, "outside the matrix"));
}

}  // namespace
}  // namespace hetd::test
