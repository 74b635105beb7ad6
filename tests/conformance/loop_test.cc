// Users' kernels, from their source to their results, on one device.

#include <algorithm>
#include <cmath>
#include <limits>
#include <list>
#include <memory>
#include <numbers>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "kernels/user/source_module.h"
#include "tests/conformance/loops.h"
#include "tests/conformance/targets.h"
#include "tests/scheduler/rig.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::conformance {
namespace {

using jit::Reduction;
using scheduler::ElementType;
using scheduler::Scalar;
using scheduler::Tile;
using test::FailsWith;
using user::Argument;

template <typename T>
constexpr ElementType kTypeOf =
    std::is_integral_v<T> ? (sizeof(T) == 4 ? ElementType::kI32 : ElementType::kI64)
                          : (sizeof(T) == 4 ? ElementType::kF32 : ElementType::kF64);

Argument Whole(int64_t value) { return {.value = Scalar::Integer(value)}; }
Argument Real(double value) { return {.value = Scalar::Real(value)}; }

class LoopTest : public TargetTest {
 protected:
  void SetUp() override {
    TargetTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    if (device().info().is_host) {
      auto found = jit::HostCompiler::Find(jit::DiskCache(test::SharedKernelCache()));
      if (!found.ok()) GTEST_SKIP() << found.status().message();
      compiler_ = *std::move(found);
    }
    ASSERT_OK(Use(kLoops));
    rig_.emplace(device());
  }

  absl::Status Use(const std::string& text, const std::vector<user::NativeVariant>& variants = {}) {
    HETD_ASSIGN_OR_RETURN(
        auto module,
        user::SourceModule::Create("mine.k", text, variants, compiler_ ? &*compiler_ : nullptr));
    modules_.push_back(std::move(module));
    return absl::OkStatus();
  }

  template <typename T>
  Argument Array(const std::vector<T>& values) {
    scheduler::Buffer& buffer =
        *buffers_.emplace_back(scheduler::Buffer::Scratch("x", kTypeOf<T>, std::ssize(values), 1));
    std::ranges::copy(values, reinterpret_cast<T*>(buffer.At(buffer.bounds())));
    return {.array = Tile::Of(buffer)};
  }

  template <typename T>
  std::vector<T> Values(const Argument& argument) {
    const Tile& tile = argument.array;
    EXPECT_OK(test::OutcomeOf(rig_->View(tile)));
    const auto* first = reinterpret_cast<const T*>(tile.buffer->At(tile.rect));
    return {first, first + tile.rows()};
  }

  absl::Status Run(const char* name, const user::Loop& loop) {
    HETD_ASSIGN_OR_RETURN(const user::LoopKernel* kernel, modules_.back().Find(name));
    scheduler::Call call;
    HETD_RETURN_IF_ERROR(BindLoop(*kernel, loop, call));
    return test::OutcomeOf(rig_->Run(test::Program(std::move(call))));
  }
  absl::Status For(const char* name, std::vector<int64_t> range, std::vector<Argument> arguments) {
    return Run(name, {.range = std::move(range), .arguments = std::move(arguments)});
  }
  template <typename T>
  T Reduce(const char* name, Reduction reduction, std::vector<int64_t> range,
           std::vector<Argument> arguments) {
    const Argument result = Array<T>({99});
    EXPECT_OK(Run(name, {reduction, std::move(range), std::move(arguments), result.array}));
    return Values<T>(result)[0];
  }

 private:
  std::optional<jit::HostCompiler> compiler_;
  std::list<user::SourceModule> modules_;
  std::optional<test::Rig> rig_;
  std::vector<std::shared_ptr<scheduler::Buffer>> buffers_;
};

TEST_P(LoopTest, AnOddRangeRunsEachIterationOnceAndNothingElse) {
  constexpr int64_t kPad = 300;
  const std::vector<std::vector<int64_t>> ranges = {
      {0},       {1},         {255},       {4099},      {1, 1, 1},
      {5, 0, 3}, {257, 3, 2}, {3, 131, 1}, {1, 2, 301}, {19, 17, 13}};
  for (const std::vector<int64_t>& range : ranges) {
    const int64_t size = std::reduce(range.begin(), range.end(), int64_t{1}, std::multiplies());
    std::vector<int32_t> expected(size + 2 * kPad, 0);
    const Argument x = Array(expected);
    ASSERT_OK(range.size() == 1
                  ? For("mark1", range, {Whole(kPad), x})
                  : For("mark3", range, {Whole(kPad), Whole(range[0]), Whole(range[1]), x}));
    std::iota(expected.begin() + kPad, expected.end() - kPad, 1);
    EXPECT_TRUE(Values<int32_t>(x) == expected) << absl::StrJoin(range, " x ");
  }
}

TEST_P(LoopTest, ReducesReals) {
  for (const int64_t n : {1, 255, 4099}) {
    SCOPED_TRACE(n);
    std::vector<float> values(n);
    for (int64_t i = 0; i < n; ++i) values[i] = static_cast<float>(i * 37 % 101 - 150);
    const Argument x = Array(values);
    EXPECT_EQ(Reduce<float>("pick", Reduction::kSum, {n}, {x}),
              std::reduce(values.begin(), values.end()));
    EXPECT_EQ(Reduce<float>("pick", Reduction::kMin, {n}, {x}), std::ranges::min(values));
    EXPECT_EQ(Reduce<float>("pick", Reduction::kMax, {n}, {x}), std::ranges::max(values));

    values[n / 2] = NAN;
    for (const Reduction reduction : {Reduction::kSum, Reduction::kMin, Reduction::kMax}) {
      EXPECT_TRUE(std::isnan(Reduce<float>("pick", reduction, {n}, {Array(values)})));
    }
  }
}

TEST_P(LoopTest, ReducesIntegersExactly) {
  constexpr int64_t kHigh = (int64_t{1} << 47) + 1, kWidth = 301, kHeight = 7;
  const auto reduce = [&](Reduction reduction, int64_t height) {
    return Reduce<int64_t>("weigh", reduction, {kWidth, height}, {Whole(kHigh)});
  };
  EXPECT_EQ(reduce(Reduction::kSum, kHeight), kWidth * kHeight * (kHigh + 150 - 9));
  EXPECT_EQ(reduce(Reduction::kMin, kHeight), kHigh - 18);
  EXPECT_EQ(reduce(Reduction::kMax, kHeight), kHigh + 300);
  EXPECT_EQ(reduce(Reduction::kSum, 0), 0);
  EXPECT_EQ(reduce(Reduction::kMin, 0), std::numeric_limits<int64_t>::max());
}

// More work-items than a launch has groups, and more rows than a grid has along its second axis.
TEST_P(LoopTest, LargeRanges) {
  constexpr int64_t kSize = 700'001;
  EXPECT_EQ(Reduce<int64_t>("weigh", Reduction::kSum, {kSize, 1}, {Whole(0)}),
            kSize * (kSize - 1) / 2);
  constexpr int64_t kWidth = 65, kHeight = 65'537;
  std::vector<int32_t> expected(kWidth * kHeight);
  const Argument x = Array(expected);
  ASSERT_OK(For("mark3", {kWidth, kHeight, 1}, {Whole(0), Whole(kWidth), Whole(kHeight), x}));
  std::iota(expected.begin(), expected.end(), 1);
  EXPECT_TRUE(Values<int32_t>(x) == expected);
}

TEST_P(LoopTest, ADotInF64RepeatsBitForBitOrIsRefused) {
  constexpr int64_t kSize = 20'011;
  std::vector<double> values(kSize);
  long double expected = 0;
  for (int64_t i = 0; i < kSize; ++i) {
    values[i] = std::sin(i);
    expected += 0.1L * values[i] * values[i];
  }
  const Argument x = Array(values);
  if (!device().info().has_f64) {
    EXPECT_THAT(Run("dot", {Reduction::kSum, {kSize}, {Real(0.1), x, x}, Array<double>({0}).array}),
                FailsWith(absl::StatusCode::kInvalidArgument, "no device of this run"));
    return;
  }
  const auto dot = [&] {
    return Reduce<double>("dot", Reduction::kSum, {kSize}, {Real(0.1), x, x});
  };
  EXPECT_NEAR(dot(), expected, 1e-11);
  EXPECT_EQ(dot(), dot());
}

TEST_P(LoopTest, AddsAtomically) {
  const Argument a = Array<int32_t>({0, 0, 5}), b = Array<int64_t>({0, 0, 0});
  const Argument c = Array<float>({0, 0, 0});
  ASSERT_OK(For("tally", {3000}, {a, b, c}));
  EXPECT_THAT(Values<int32_t>(a), testing::ElementsAre(1000, 1000, 1005));
  EXPECT_THAT(Values<int64_t>(b),
              testing::ElementsAre(int64_t{1'498'500} << 32, int64_t{1'499'500} << 32,
                                   int64_t{1'500'500} << 32));
  EXPECT_THAT(Values<float>(c), testing::Each(500));
}

TEST_P(LoopTest, HasTablesRowPointersAndCsRounding) {
  const Argument x = Array<float>({0.5, 1.25, -2.5});
  EXPECT_EQ(Reduce<int64_t>("rounds", Reduction::kSum, {3}, {x}),
            (2 + 2 + 4) + (3 + 4 + 10) + (-15 - 4 - 20));
}

TEST_P(LoopTest, HasCsMathsWithTheHostsPromotions) {
  if (!device().info().has_f64) GTEST_SKIP() << "the device has no f64";
  constexpr int kSize = 40;
  const Argument y = Array(std::vector<double>(kSize)), total = Array<double>({0});
  ASSERT_OK(For("maths", {kSize}, {Real(2), y, total}));
  std::vector<double> expected;
  for (int i = 0; i < kSize; ++i) {
    const double x = 0.25 * i;
    expected.push_back(std::sqrt(i) + x * x + std::numbers::sqrt2 + std::max(2.0, x) + std::sin(2) +
                       std::exp(-x) * std::cos(std::numbers::pi * x) + std::min(i, 3) +
                       std::max(x, 1.0) + std::abs(i - 5) + std::floor(x) + std::atan2(1, x) + 1);
  }
  // One term is in f32.
  EXPECT_THAT(Values<double>(y), testing::Pointwise(testing::DoubleNear(1e-6), expected));
  EXPECT_THAT(Values<double>(total), testing::ElementsAre(195));
}

TEST_P(LoopTest, ACompileErrorHasTheUsersOwnLine) {
  absl::Status status = Use("\n\nKERNEL void f(INDEX i, OUT(int) x) {\n  x[i] = undeclared;\n}");
  if (status.ok()) status = For("f", {1}, {Array<int32_t>({0})});
  EXPECT_THAT(status, FailsWith(absl::StatusCode::kInvalidArgument, "mine.k:4:"));
  EXPECT_THAT(std::string(status.message()), testing::Not(testing::HasSubstr("hetd_user")));
}

TEST_P(LoopTest, ANativeVariantTakesThePlaceOfTheDialect) {
  constexpr char kCuda[] = R"(
extern "C" __global__ void which(long first, long end, int* x, long offset) {
  const long i = first + blockIdx.x * (long)blockDim.x + threadIdx.x;
  if (i < end) x[offset + i] = blockDim.x;
})";
  constexpr char kOpenCl[] = R"(
__kernel void which(long first, long end, __global int* x, long offset) {
  const long i = first + get_global_id(0);
  if (i < end) x[offset + i] = get_local_size(0);
})";
  ASSERT_OK(Use("KERNEL void which(INDEX i, OUT(int) x) { x[i] = 1; }",
                {{"which", "cuda", "which.cu", kCuda, {32, 1, 1}},
                 {"which", "hip", "which.hip", kCuda, {64, 1, 1}},
                 {"", "opencl", "which.cl", kOpenCl, {16, 1, 1}}}));
  const Argument x = Array(std::vector<int32_t>(101));
  ASSERT_OK(For("which", {101}, {x}));
  const std::string& backend = device().info().backend;
  const int mark = backend == "cpu" ? 1 : backend == "cuda" ? 32 : backend == "hip" ? 64 : 16;
  EXPECT_THAT(Values<int32_t>(x), testing::Each(mark));
}

HETD_RUN_ON_EVERY_TARGET(LoopTest);

}  // namespace
}  // namespace hetd::conformance
