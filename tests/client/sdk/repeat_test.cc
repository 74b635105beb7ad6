// Graphs that are submitted again and again. Each repetition must be what a first submission is.
#include <random>
#include <thread>

#include "tests/client/sdk/fixture.h"
#include "tests/support/eventually.h"

namespace hetd::test {
namespace {

using absl::StatusCode;

constexpr char kRepeatedKernels[] = R"(
KERNEL void axpy(INDEX i, double a, IN(double) x, INOUT(double) y) { y[i] += a * x[i]; }
KERNEL double dot(INDEX i, IN(double) x, IN(double) y) { return x[i] * y[i]; }
KERNEL long count(INDEX i, int step, long base) { return base + step * i; }
KERNEL void shift(INDEX i, long by, IN(double) x, OUT(double) y) { y[i] = x[i + by]; }
KERNEL void gather(INDEX i, IN(long) at, IN(double) x, OUT(double) y) { y[i] = x[at[0]]; }
KERNEL void mix(INDEX i, long by, IN(long) from, INOUT(long) to) {
  to[i] = (3 * to[i] + from[i] + by) % 1000003;
}
KERNEL void toil(INDEX i, IN(long) rounds, INOUT(double) y) {
  double value = y[i];
  for (long round = 0; round < rounds[0]; ++round) value = 0.5 * value + 1;
  y[i] = value;
}
)";

// Enough for a graph to be kept, and then to take its shortcut several times.
constexpr int kWarm = 20;

class RepeatTest : public SdkTest {
 protected:
  Kernel Called(const char* name) const { return {source_, name}; }
  Buffer Integer(int64_t value) const {
    const Buffer buffer = job_->CreateVector<int64_t>(1).value();
    Set(buffer, value);
    return buffer;
  }
  static void Set(const Buffer& integer, int64_t value) {
    integer.Overwrite<int64_t>().value()(0) = value;
  }
  void Warm(const auto& work) const {
    for (int i = 0; i < kWarm; ++i) ASSERT_OK(job_->Submit(work).Wait());
  }

  const Source source_{kRepeatedKernels};
};

TEST_F(RepeatTest, EachCallHasItsOwnNumbers) {
  for (const int64_t n : {7, 3000, 70'001, 1'000'000}) {
    const Dense x = Dense::Random(n, 1, 1);
    Dense y = Dense::Random(n, 1, 2);
    const Buffer our_x = Store(x), our_y = Store(y);
    for (int call = 0; call < 2 * kWarm; ++call) {
      const double alpha = call % 2 == 0 ? 0.25 * call : -call;
      // An integer will do for a real.
      ASSERT_OK(ParallelFor(*job_, Called("axpy"), n,
                            {call % 2 == 0 ? Scalar(alpha) : Scalar(-call), our_x, our_y}));
      double dot = 0;
      for (int64_t i = 0; i < n; ++i) dot += x(i, 0) * (y(i, 0) += alpha * x(i, 0));
      ASSERT_NEAR(ParallelReduce(*job_, Called("dot"), n, {our_x, our_y}).value(), dot, 1e-9 * n);
      ASSERT_EQ(ParallelReduce<int64_t>(*job_, Called("count"), n, {call, -call}).value(),
                call * (n * (n - 1) / 2 - n));
    }
  }
}

TEST_F(RepeatTest, AReductionHasTheSameBitsAndReportEveryTime) {
  for (const int64_t n : {5000, 123'457}) {
    const Buffer x = Store(Dense::Random(n, 1, 1)), y = Store(Dense::Random(n, 1, 2));
    const Loop loop = ParallelReduce(Called("dot"), n, {x, y}, "sum");
    const RunReport first = Complete(loop);
    for (int call = 0; call < 200; ++call) {
      const RunReport report = Complete(loop);
      ASSERT_EQ(report.results, first.results);
      ASSERT_EQ(report.tasks, 1);
      ASSERT_EQ(report.tasks_by_device, first.tasks_by_device);
      ASSERT_EQ(report.tasks_by_kernel, first.tasks_by_kernel);
      ASSERT_GT(report.seconds, 0);
      ASSERT_GT(report.use.at("cpu0").busy_seconds, 0);
    }
  }
}

TEST_F(RepeatTest, NumbersAreStillChecked) {
  Warm(ParallelReduce(Called("count"), 4, {1, 1}, ""));
  const auto count = [&](const Scalar& step, const Scalar& base) {
    return ParallelReduce<int64_t>(*job_, Called("count"), 4, {step, base});
  };
  EXPECT_THAT(count(int64_t{1} << 40, 0), IsInvalid("step is an int"));
  EXPECT_THAT(count(1, 0.5), IsInvalid("was given a real number"));
  EXPECT_EQ(count(1, int64_t{1} << 40).value(), (int64_t{4} << 40) + 6);

  const Dense values = Dense::Random(10, 1, 1);
  const Buffer x = Store(values), y = job_->CreateVector<double>(5).value();
  const auto shift = [&](int by) { return ParallelFor(*job_, Called("shift"), 5, {by, x, y}); };
  for (int call = 0; call < 3 * kWarm; ++call) {
    ASSERT_OK(shift(call / 10));
    ASSERT_EQ(Load(y)(4, 0), values(4 + call / 10, 0));
  }
  EXPECT_THAT(shift(6), FailsWith(StatusCode::kFailedPrecondition, "x[10] is outside"));
}

// Whether a product reads its output depends on beta.
TEST_F(RepeatTest, ATasksRealsMayChangeWhatItReads) {
  const Buffer a = Number(3), c = Number(0), at = Integer(5);
  Warm(Gemm(1.0, a, a, 0.0, c));
  ASSERT_OK(job_->Submit(Gemm(2.0, a, a, 1.0, c)).Wait());
  EXPECT_EQ(ValueOf(c), 27);
  ASSERT_FALSE(ParallelFor(*job_, Called("gather"), 1, {at, a, c}).ok());
  EXPECT_THAT(job_->Submit(Gemm(2.0, a, a, 1.0, c)).Wait(),
              FailsWith(StatusCode::kFailedPrecondition, "x[5] is outside"));
  ASSERT_OK(job_->Submit(Gemm(2.0, a, a, 0.0, c)).Wait());
  EXPECT_EQ(ValueOf(c), 18);
}

TEST_F(RepeatTest, AGraphTakesItsParametersAndItsLaterSteps) {
  const Buffer one = Number(1), sum = Number(0);
  Graph body, graph;
  body.Add(ParallelFor(Called("axpy"), 1, {Parameter{"a"}, one, sum}));
  body.Add(Axpy(Parameter{"b"}, one, sum));
  graph.Repeat(body, 3);
  double expected = 0, steps = 0;
  for (int call = 0; call < 4 * kWarm; ++call) {
    if (call % kWarm == 0) {
      graph.Add(Axpy(1.0, one, sum));
      graph.AddResult("sum", sum);
      ++steps;
    }
    const double b = call < 2 * kWarm ? 1 : call;
    expected += 3 * (call + b) + steps;
    ASSERT_EQ(Complete(graph, {.parameters = {{"a", call}, {"b", b}}}).results["sum"], expected);
  }
  EXPECT_THAT(job_->Submit(graph, {.parameters = {{"a", 1}}}).Wait(),
              IsInvalid("was given no value"));
}

TEST_F(RepeatTest, MoreGraphsThanAreKeptTakeTurns) {
  constexpr int64_t kGraphs = 700;
  const Buffer one = Number(1), sums = job_->CreateVector<double>(kGraphs).value();
  for (int round = 0; round < 6; ++round) {
    for (int64_t i = 0; i < kGraphs; ++i) {
      const Loop loop = ParallelFor(Called("axpy"), 1, {i, one, sums.tile().Rows(i, 1)});
      for (int call = 0; call < 3; ++call) job_->Submit(loop);
      ASSERT_OK(job_->Submit(loop).Wait());
    }
  }
  const Dense found = Load(sums);
  for (int64_t i = 0; i < kGraphs; ++i) ASSERT_EQ(found(i, 0), 24 * i);
}

TEST_F(RepeatTest, AFreedBufferAndAnOpenViewAreStillRefused) {
  const Buffer x = Number(1);
  std::optional y = Number(0);
  const Loop loop = ParallelFor(Called("axpy"), 1, {1.0, x, *y});
  Warm(loop);
  {
    const auto view = x.Read<double>().value();
    EXPECT_OK(job_->Submit(loop).Wait());
  }
  for (const Buffer& viewed : {x, *y}) {
    const auto view = viewed.Write<double>().value();
    EXPECT_THAT(job_->Submit(loop).Wait(),
                FailsWith(StatusCode::kFailedPrecondition, "open write view"));
  }
  Warm(loop);
  EXPECT_EQ(ValueOf(*y), 2 * kWarm + 1);
  y.reset();
  const Buffer successor = Number(0);
  EXPECT_THAT(job_->Submit(loop).Wait(), FailsWith(StatusCode::kNotFound, "it was freed"));
  EXPECT_EQ(ValueOf(successor), 0);
}

TEST_F(RepeatTest, AFailureReachesItsDependantsUntilItIsOverwritten) {
  const Buffer at = Integer(0), x = Number(2), y = Number(0);
  const Loop gather = ParallelFor(Called("gather"), 1, {at, x, y});
  const Loop dot = ParallelReduce(Called("dot"), 1, {x, y}, "");
  for (int round = 0; round < 3; ++round) {
    Warm(gather);
    Warm(dot);
    Set(at, 9);
    const auto is_outside = FailsWith(StatusCode::kFailedPrecondition, "x[9] is outside");
    const hetd::Run failed = job_->Submit(gather);
    EXPECT_THAT(failed.Wait(), is_outside);
    EXPECT_EQ(failed.report().cause->kernel, "gather");
    EXPECT_THAT(y.Read<double>(), is_outside);
    EXPECT_THAT(job_->Submit(dot).Wait(), is_outside);
    Set(at, 0);
  }
}

TEST_F(RepeatTest, ALoopThatTurnsOutLongHoldsUpNothingAndCanBeCancelled) {
  constexpr int64_t kSize = 200;
  const Buffer rounds = Integer(1), y = job_->CreateVector<double>(kSize).value();
  const Buffer other = Number(4);
  const Loop toil = ParallelFor(Called("toil"), kSize, {rounds, y});
  for (int round = 0; round < 2; ++round) {
    Set(rounds, 1);
    ASSERT_OK(y.Overwrite<double>());
    Warm(toil);
    Set(rounds, 100'000'000);  // About a minute in all.
    const hetd::Run run = job_->Submit(toil);
    if (round == 1) {
      EXPECT_EQ(run.Wait(absl::Milliseconds(100)).code(), StatusCode::kDeadlineExceeded);
    }
    EXPECT_EQ(run.Progress().value().tasks, 0);
    EXPECT_EQ(y.Read<double>({.timeout = absl::Milliseconds(10)}).status().code(),
              StatusCode::kDeadlineExceeded);
    EXPECT_OK(job_->Submit(Noop({InOut(other)})).Wait());
    EXPECT_FALSE(run.done());
    run.Cancel();
    EXPECT_THAT(run.Wait(), FailsWith(StatusCode::kCancelled, "cancelled"));
    EXPECT_THAT(y.Read<double>(), FailsWith(StatusCode::kCancelled, "cancelled"));
  }
}

// Runs, views, new buffers and pauses, each of which changes who serves the next request.
void FollowRandomProgram(const Job& job, const Kernel& mix, uint64_t seed) {
  constexpr std::array<int64_t, 3> kSizes = {16, 5000, 40'000};
  constexpr size_t kEach = 3;
  std::vector<Buffer> buffers;
  std::vector<std::vector<int64_t>> expected;
  for (size_t i = 0; i < kEach * kSizes.size(); ++i) {
    buffers.push_back(job.CreateVector<int64_t>(kSizes[i / kEach]).value());
    expected.emplace_back(kSizes[i / kEach]);
  }
  std::mt19937_64 random(seed);
  for (int step = 0; step < 4000; ++step) {
    const size_t to = random() % buffers.size(), choice = random() % 100;
    const auto size = std::ssize(expected[to]);
    if (choice < 80) {
      const size_t from = to / kEach * kEach + (to + 1) % kEach;
      const auto by = static_cast<int64_t>(random() % 1000);
      const hetd::Run run = job.Submit(ParallelFor(mix, size, {by, buffers[from], buffers[to]}));
      if (choice < 40) {
        ASSERT_OK(run.Wait());
      }
      for (int64_t i = 0; i < size; ++i)
        expected[to][i] = (3 * expected[to][i] + expected[from][i] + by) % 1000003;
    } else if (choice < 88) {
      ASSERT_OK_AND_ASSIGN(const auto view, buffers[to].Read<int64_t>());
      ASSERT_TRUE(std::ranges::equal(view.flat(), expected[to]))
          << "seed " << seed << ", step " << step;
    } else if (choice < 96) {
      ASSERT_OK_AND_ASSIGN(const auto view, buffers[to].Write<int64_t>());
      view(step % size) = expected[to][step % size] = step;
    } else if (choice == 96 && step % 4 == 0) {
      ASSERT_OK_AND_ASSIGN(buffers[to], job.CreateVector<int64_t>(size));
      std::ranges::fill(expected[to], 0);
    } else if (choice == 97) {
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 6000));
    }
  }
  for (size_t i = 0; i < buffers.size(); ++i)
    EXPECT_TRUE(std::ranges::equal(buffers[i].Read<int64_t>().value().flat(), expected[i]));
}

TEST_F(RepeatTest, RandomProgramsGiveTheResultOfProgramOrder) {
  // Other programs come with --gtest_shuffle.
  const uint64_t seed =
      GTEST_FLAG_GET(shuffle) ? 10 * testing::UnitTest::GetInstance()->random_seed() : 0;
  FollowRandomProgram(*job_, Called("mix"), seed);
  std::vector<std::jthread> threads;
  for (int thread = 1; thread <= 3; ++thread)
    threads.emplace_back(FollowRandomProgram, std::cref(*job_), Called("mix"), seed + thread);
}

}  // namespace
}  // namespace hetd::test
