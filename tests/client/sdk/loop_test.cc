// Users' kernels through the SDK: in graphs, over several devices, and when they are wrong.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

#include "tests/client/sdk/fixture.h"
#include "tests/support/eventually.h"

namespace hetd::test {
namespace {

using absl::StatusCode;
using testing::Key;

constexpr char kKernels[] = R"(
KERNEL void axpy(INDEX i, double alpha, IN(double) x, INOUT(double) y) { y[i] += alpha * x[i]; }
KERNEL double dot(INDEX i, IN(double) x, IN(double) y) { return x[i] * y[i]; }
KERNEL void normalise(INDEX i, IN(double) square, INOUT(double) x) { x[i] /= sqrt(square[0]); }
KERNEL long count(INDEX i, int step) { return i * step; }
KERNEL void smooth(INDEX i, INDEX j, long n, long m, IN(double) a, OUT(double) b) {
  const long at = i + j * n;
  b[at] = j == 0 || j == m - 1 ? a[at] : a[at - n] - 2 * a[at] + a[at + n];
}
KERNEL void stray(INDEX i, long far, INOUT(double) x) { x[far] = 1; }
KERNEL void spin(INDEX i, INOUT(int) flag) { while (atomic_add(flag, 0) == 0) {} }
)";

double DotOf(const Dense& x, const Dense& y) {
  return std::inner_product(x.values.begin(), x.values.end(), y.values.begin(), 0.0);
}

Source Kernels() { return Source(kKernels, {.name = "mine.k"}); }
Kernel MyKernel(const char* name) { return {Kernels(), name}; }

class LoopTest : public SdkTest {};

TEST_F(LoopTest, TheBlockingFormsTakeTheirTextDirectly) {
  constexpr int64_t kSize = 100'003;
  const Dense x = Dense::Random(kSize, 1, 1);
  const Buffer values = Store(x);
  ASSERT_OK(ParallelFor(*job_, "KERNEL void f(INDEX i, INOUT(double) x) { x[i] *= 2; }", kSize,
                        {values}));
  const Source pick("KERNEL double f(INDEX i, IN(double) x) { return x[i]; }");
  EXPECT_NEAR(ParallelReduce(*job_, pick, kSize, {values}).value(),
              2 * std::reduce(x.values.begin(), x.values.end()), 1e-9);
  EXPECT_EQ(ParallelReduce(*job_, pick, kSize, {values}, Reduction::kMin).value(),
            2 * std::ranges::min(x.values));
  EXPECT_EQ(ParallelReduce(*job_, pick, kSize, {values}, Reduction::kMax).value(),
            2 * std::ranges::max(x.values));
}

TEST_F(LoopTest, AnIntegerResultIsExactOrRefused) {
  constexpr int64_t kSize = 3'000'001, kStep = 100'001;
  EXPECT_EQ(ParallelReduce<int64_t>(*job_, MyKernel("count"), kSize, {kStep}).value(),
            kSize * (kSize - 1) / 2 * kStep);
  EXPECT_THAT(ParallelReduce<int32_t>(*job_, MyKernel("count"), kSize, {kStep}),
              FailsWith(StatusCode::kOutOfRange, "overflows"));
  const Buffer x = Number(1);
  EXPECT_THAT(ParallelReduce<int64_t>(*job_, MyKernel("dot"), 1, {x, x}),
              IsInvalid("returns a real"));
}

TEST_F(LoopTest, AReductionFeedsLaterStepsAndEndsARepeat) {
  constexpr int64_t kSize = 5000;
  const Buffer x = Store(Dense::Random(kSize, 1, 1)), y = Store(Dense(kSize, 1));
  const Buffer square = job_->CreateVector<double>(1, {.scratch = true}).value();
  Graph graph, body;
  graph.Add(ParallelReduce(MyKernel("dot"), kSize, {x, x}, square));
  graph.Add(ParallelFor(MyKernel("normalise"), kSize, {square, x}));
  body.Add(ParallelFor(MyKernel("axpy"), Parameter{"n"}, {Parameter{"alpha"}, x, y}));
  body.Add(ParallelReduce(MyKernel("dot"), kSize, {y, y}, square));
  graph.Repeat(body, 1000, Until::Above(square, 99.0));
  graph.Add(ParallelReduce(MyKernel("dot"), kSize, {x, y}, "length"));

  const RunReport report = Complete(graph, {.parameters = {{"n", kSize}, {"alpha", 2.0}}});
  EXPECT_NEAR(report.results.at("length"), 10, 1e-12);
  EXPECT_EQ(report.tasks_by_kernel.at("axpy"), 5);
  EXPECT_EQ(report.bytes_copied, 0);
}

TEST_F(LoopTest, ATileIsAnArrayOfItsOwn) {
  const Dense a = Dense::Random(7, 5, 1);
  const Buffer buffer = Store(a);
  ASSERT_OK(ParallelFor(*job_, MyKernel("axpy"), 14,
                        {1.0, buffer.tile().Cols(0, 2), buffer.tile().Cols(3, 2)}));
  Dense expected = a;
  for (int i = 0; i < 14; ++i) expected.values[21 + i] += a.values[i];
  EXPECT_EQ(Load(buffer).values, expected.values);
}

TEST_F(LoopTest, CompileTellsWhatEachKernelTakes) {
  ASSERT_OK_AND_ASSIGN(const std::vector<Signature> kernels, job_->Compile(Kernels()));
  ASSERT_EQ(kernels.size(), 7);
  EXPECT_EQ(kernels[1].result, ElementType::kF64);
  const Signature& smooth = kernels[4];
  EXPECT_EQ(smooth.dimensions, 2);
  EXPECT_THAT(smooth.parameters,
              testing::ElementsAre(testing::FieldsAre("n", ElementType::kI64, std::nullopt),
                                   testing::FieldsAre("m", ElementType::kI64, std::nullopt),
                                   testing::FieldsAre("a", ElementType::kF64, Access::kRead),
                                   testing::FieldsAre("b", ElementType::kF64, Access::kWrite)));
}

TEST_F(LoopTest, AWrongLoopIsRefusedWithItsWholeGraph) {
  const Buffer x = Store(Dense(6, 2)), y = Store(Dense(6, 2)), mark = Number(0);
  const Buffer floats = Store<float>(Dense(12, 1));
  const Kernel axpy = MyKernel("axpy");
  const std::pair<Loop, const char*> cases[] = {
      {ParallelFor(axpy, 12, {1.0, x}), "3 arguments (alpha, x, y), not 2"},
      {ParallelFor(axpy, 12, {1.0, floats, y}), "x is an array of double"},
      {ParallelFor(axpy, 12, {1.0, 2.0, y}), "was given a number"},
      {ParallelFor(axpy, 12, {x, x, y}), "was given an array"},
      {ParallelFor(axpy, {6, 2}, {1.0, x, y}), "the range has 2 extents"},
      {ParallelFor(axpy, -1, {1.0, x, y}), "negative"},
      {ParallelFor(axpy, 12, {1.0, y, y}), "overlap"},
      {ParallelFor(axpy, 6, {1.0, x.tile().Rows(0, 3), y}), "gaps in memory"},
      {ParallelFor(axpy, 12, {1.0, x, ByTile{y, 1}}), "cannot have a halo"},
      {ParallelFor(axpy, 5, {1.0, ByTile{x}, y}), "do not divide"},
      {ParallelFor(MyKernel("dot"), 12, {x, y}), "it is a reduction"},
      {ParallelReduce(axpy, 12, {1.0, x, y}, "sum"), "returns nothing"},
      {ParallelReduce(MyKernel("count"), 1, {1.5}, "sum"), "was given a real number"},
      {ParallelReduce(MyKernel("count"), 1, {int64_t{1} << 31}, "sum"), "cannot hold"},
      {ParallelReduce(MyKernel("count"), 1, {1}, y.tile().Block(0, 0, 1, 1)), "is one long"},
      {ParallelFor(MyKernel("apxy"), 1, {}), "mine.k has no kernel 'apxy'; it has axpy, dot"},
      {ParallelFor("KERNEL void f(INDEX i, INOUT(double) y) { y[0] += i; }", 2, {y}),
       "read and write one element of y"},
      {ParallelFor(Kernels(), 1, {}), "name one"},
      {ParallelFor("\nKERNEL void f(INDEX i) {\n  oops;\n}", 1, {}), "kernel:3:"},
  };
  for (const auto& [loop, cause] : cases) {
    Graph graph;
    graph.Add(Fill(mark, 1.0));
    graph.Add(loop);
    EXPECT_THAT(job_->Submit(graph).Wait(), IsInvalid(cause));
  }
  EXPECT_THAT(ParallelFor(*job_, kKernels + std::string(1 << 20, ' '), 1, {}),
              FailsWith(StatusCode::kOutOfRange, "(1.00 MiB)"));
  EXPECT_EQ(ValueOf(mark), 0);
}

TEST_F(LoopTest, ALongLoopStopsAtItsTimeoutAndTheJobGoesOn) {
  ASSERT_OK(job_->Compile(Kernels()));
  EXPECT_THAT(ParallelReduce(*job_, MyKernel("count"), int64_t{1} << 44, {3}, Reduction::kMax,
                             {.timeout = absl::Milliseconds(50)}),
              FailsWith(StatusCode::kCancelled, "timeout"));
  EXPECT_EQ(ParallelReduce(*job_, MyKernel("count"), 4, {3}).value(), 18);
}

TEST_F(LoopTest, AWildWriteFailsItsRunAndTheJobGoesOn) {
  EXPECT_THAT(ParallelFor(*job_, MyKernel("stray"), 1, {int64_t{1} << 52, Number(0)}),
              FailsWith(StatusCode::kFailedPrecondition, "kernel stray: x[4503599627370496]"));
  EXPECT_OK(ParallelFor(*job_, MyKernel("stray"), 1, {0, Number(0)}));
}

TEST_F(LoopTest, ACrashOrAnEndlessIterationEndsOnlyItsOwnJob) {
  const Buffer one = Number(1), count = Number(0);
  const hetd::Run bystander = job_->Submit(Endless(one, count));

  ASSERT_OK_AND_ASSIGN(const Job crashing, Job::Open({daemon_->address()}));
  EXPECT_THAT(ParallelFor(crashing, "KERNEL void crash(INDEX i) { __builtin_trap(); }", 1, {}),
              FailsWith(StatusCode::kAborted, "while running 'crash'"));

  ASSERT_OK_AND_ASSIGN(const Job hanging, Job::Open({daemon_->address()}));
  const Buffer flag = hanging.CreateVector<int32_t>(1).value();
  // On a busy machine a short timeout can pass before the task has started.
  absl::Status status;
  for (int seconds = 1; absl::IsCancelled(status) || status.ok(); seconds *= 2) {
    ASSERT_OK(flag.Overwrite<int32_t>());
    status = ParallelFor(hanging, MyKernel("spin"), 1, {flag}, {.timeout = absl::Seconds(seconds)});
  }
  EXPECT_THAT(status, FailsWith(StatusCode::kAborted, "'spin' is still running"));

  const int64_t before = bystander.Progress().value().tasks;
  EXPECT_TRUE(Eventually([&] { return bystander.Progress().value().tasks > before; }));
}

class DrainedLoopTest : public ThreeDevicesTest {
  bool NeedsOwnDaemon() const override { return true; }
};

// These devices are the CPU's own cores, so the loop is not cut up for them.
TEST_F(DrainedLoopTest, AReductionThatWasMeantForTheCpuIsRightElsewhere) {
  const Dense x = Dense::Random(40'000, 1, 1), y = Dense::Random(40'000, 1, 2);
  const Buffer our_x = Store(x), our_y = Store(y);
  ASSERT_OK(SetDrained("cpu0", true, {daemon_->address()}));
  const RunReport report = Complete(ParallelReduce(MyKernel("dot"), x.rows, {our_x, our_y}, "dot"));
  EXPECT_FALSE(report.tasks_by_device.contains("cpu0"));
  EXPECT_NEAR(report.results.at("dot"), DotOf(x, y), 1e-9);
  EXPECT_EQ(Load(our_y).values, y.values);
}

class SpreadLoopTest : public ThreeDevicesTest {};

TEST_F(SpreadLoopTest, AStencilByTileSpreadsOverDevicesWithItsHalos) {
  constexpr int64_t kWidth = 257, kHeight = 401, kSteps = 4;
  const Dense start = Dense::Random(kWidth, kHeight, 1);
  Dense expected = start;
  for (int step = 0; step < kSteps; ++step) {
    const Dense a = expected;
    for (int64_t j = 1; j < kHeight - 1; ++j) {
      for (int64_t i = 0; i < kWidth; ++i) expected(i, j) = a(i, j - 1) - 2 * a(i, j) + a(i, j + 1);
    }
  }
  for (const std::string first : {"cpu0", "opencl1"}) {
    SCOPED_TRACE(first);
    Buffer a = Store(start), b = Store(Dense(kWidth, kHeight));
    Graph graph;
    for (int step = 0; step < kSteps; ++step, std::swap(a, b)) {
      graph.Add(ParallelFor(MyKernel("smooth"), {kWidth, kHeight},
                            {kWidth, kHeight, ByTile{a, 1}, ByTile{b}}));
    }
    graph.Add(ParallelReduce(MyKernel("dot"), kWidth * kHeight, {ByTile{a}, ByTile{a}}, "square"));
    const RunReport report = Complete(graph, {.on = {first, "opencl0"}, .policy = "random"});
    EXPECT_LT(LargestDifference(Load(a), expected), 1e-12);
    EXPECT_NEAR(report.results.at("square") / DotOf(expected, expected), 1, 1e-12);
    EXPECT_EQ(report.tasks_by_device.size(), 2);
  }
}

TEST_F(SpreadLoopTest, PiecesKeepToTheirTilesAndAddIntegersExactly) {
  constexpr int64_t kWidth = 257, kHeight = 401;
  const RunOptions spread = {.on = {"cpu0", "opencl0"}, .policy = "random"};
  EXPECT_THAT(ParallelFor(*job_, MyKernel("smooth"), {kWidth, kHeight},
                          {kWidth, kHeight, ByTile{Store(Dense(kWidth, kHeight))},
                           ByTile{Store(Dense(kWidth, kHeight))}},
                          spread),
              FailsWith(StatusCode::kFailedPrecondition, "is outside its tile"));
  // Each half's sum is far beyond a long.
  const Source halves("KERNEL long f(INDEX i) { return i < 50000 ? LONG_MAX : 1 - LONG_MAX; }");
  for (const RunOptions& options : {spread, RunOptions{.on = {"opencl0", "opencl1"}}}) {
    EXPECT_EQ(ParallelReduce<int64_t>(*job_, halves, 100'000, {}, Reduction::kSum, options).value(),
              50'000);
    EXPECT_THAT(ParallelReduce<int64_t>(*job_, halves, 99'999, {}, Reduction::kSum, options),
                FailsWith(StatusCode::kFailedPrecondition, "overflows"));
  }
}

TEST_F(SpreadLoopTest, OnlyAnOutArrayThatIsAllWrittenSkipsItsUpload) {
  const Source ramp("KERNEL void f(INDEX i, OUT(double) y) { y[i] = i; }");
  for (const auto& [count, bytes] : {std::pair{1000, 0}, {999, 8000}}) {
    const Buffer y = Store(Dense(1000, 1));
    EXPECT_EQ(Complete(ParallelFor(ramp, count, {y}), {.on = {"opencl0"}}).bytes_copied, bytes);
  }
}

TEST_F(SpreadLoopTest, WithoutThatPromiseALoopIsOneTaskAndItsArraysStayResident) {
  constexpr int64_t kSize = 100'000;
  const Dense values = Dense::Random(kSize, 1, 1);
  const Buffer x = Store(values), y = Store(Dense(kSize, 1));
  const Loop axpy = ParallelFor(MyKernel("axpy"), kSize, {1.0, x, y});
  EXPECT_EQ(Complete(axpy).tasks, 1);

  Complete(axpy, {.on = {"opencl1"}});
  const RunReport again = Complete(axpy, {.on = {"opencl1"}});
  EXPECT_THAT(again.tasks_by_device, testing::ElementsAre(Key("opencl1")));
  EXPECT_EQ(again.bytes_copied, 0);
  EXPECT_NEAR(DotOf(Load(y), values), 3 * DotOf(values, values), 1e-6);
}

}  // namespace
}  // namespace hetd::test
