// What a job's lane does without the daemon or the executor, and what it must not cost others.
#include "proto/lane/lane.h"

#include <csignal>
#include <cstring>
#include <filesystem>
#include <random>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/sdk/buffer_state.h"
#include "proto/wire.h"
#include "tests/client/sdk/fixture.h"
#include "tests/support/eventually.h"
#include "tests/support/tier.h"

namespace hetd::test {
namespace {

using absl::StatusCode;

constexpr char kIncrement[] = "KERNEL void increment(INDEX i, INOUT(double) x) { x[i] += 1; }";
constexpr absl::Duration kLongEnough = absl::Seconds(60);

// Until the result is destroyed.
auto Stopped(pid_t pid) {
  kill(pid, SIGSTOP);
  EXPECT_TRUE(Eventually([&] {
    return absl::StrContains(ReadFile(absl::StrCat("/proc/", pid, "/status")), "stopped");
  }));
  return absl::Cleanup([pid] { kill(pid, SIGCONT); });
}

// Of all its threads so far: their time on a core, and how often they have been given one.
std::string ScheduleOf(pid_t pid) {
  std::string all;
  for (const auto& thread :
       std::filesystem::directory_iterator(absl::StrCat("/proc/", pid, "/task")))
    all += ReadFile(thread.path() / "schedstat");
  return all;
}

// That of the only job that this process has.
lane::Page* OnlyLane() {
  const std::string maps = ReadFile("/proc/self/maps");
  for (const absl::string_view line : absl::StrSplit(maps, '\n')) {
    if (!absl::StrContains(line, "memfd:hetd-lane")) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<lane::Page*>(std::stoull(std::string(line), nullptr, 16));
  }
  return nullptr;
}

class LaneTest : public SdkTest {
 protected:
  bool NeedsOwnDaemon() const override { return true; }
  std::vector<std::string> Flags() const override {
    return {"--devices", "cpu", "--memory-limit", "1GiB", "--reserve", "0"};
  }

  JobStatus StatusOfJob(const std::string& id) const {
    return GetStatus(id, {daemon_->address()})->jobs[0];
  }
  Loop Increment(const Buffer& x) const { return ParallelFor(source_, x.rows(), {x}); }

  const Source source_{kIncrement};
};

TEST_F(LaneTest, ItIsThereByDefaultAndCanBeLeftOut) {
  EXPECT_NE(OnlyLane(), nullptr);
  job_.reset();
  ASSERT_OK_AND_ASSIGN(job_, Job::Open({.address = daemon_->address(), .uses_lane = false}));
  EXPECT_EQ(OnlyLane(), nullptr);
  EXPECT_EQ(ValueOf(Number(2)), 2);
}

TEST_F(LaneTest, RunsViewsAndPooledBuffersNeedNoDaemon) {
  const Buffer x = Number(0);
  Complete(Increment(Number(0)));
  ASSERT_TRUE(Eventually([&] { return StatusOfJob(job_->id()).cores == 0; }));
  const auto stopped = Stopped(daemon_->pid());
  for (int call = 1; call <= 1000; ++call) {
    const Buffer pooled = Number(call);
    job_->Submit(Increment(x));
    ASSERT_OK(job_->Submit(Axpy(-1.0, x, pooled)).Wait(kLongEnough));
    ASSERT_EQ(ValueOf(pooled), 0);
  }
}

TEST_F(LaneTest, ASettledBufferIsViewedWithoutTheExecutor) {
  const Buffer x = Number(1), one = Number(1), count = Number(0);
  Complete(Increment(x));
  const hetd::Run endless = job_->Submit(Endless(one, count));
  ASSERT_TRUE(Eventually([&] { return endless.Progress().value().tasks > 0; }));
  {
    const auto stopped = Stopped(job_->executor_pid());
    const ViewOptions at_once{.timeout = absl::Milliseconds(20)};
    x.Write<double>(at_once).value()(0) += 1;
    EXPECT_EQ(x.Read<double>(at_once).value()(0), 3);
    EXPECT_OK(one.Read<double>(at_once));
    EXPECT_EQ(one.Write<double>(at_once).status().code(), StatusCode::kDeadlineExceeded);
    EXPECT_EQ(count.Read<double>(at_once).status().code(), StatusCode::kDeadlineExceeded);
  }
  endless.Cancel();
  EXPECT_THAT(count.Read<double>(), FailsWith(StatusCode::kCancelled, "cancelled"));
  EXPECT_THAT(count.Read<double>(), FailsWith(StatusCode::kCancelled, "cancelled"));
  ASSERT_OK(count.Overwrite<double>());
  const auto stopped = Stopped(job_->executor_pid());
  EXPECT_OK(count.Read<double>({.timeout = absl::Milliseconds(20)}));
}

TEST_F(LaneTest, AJobThatHasEndedGivesNoMoreViews) {
  const Buffer x = Number(1);
  ASSERT_OK(CancelJob(job_->id(), {daemon_->address()}));
  EXPECT_TRUE(Eventually([&] { return absl::IsCancelled(x.Read<double>().status()); }));
  EXPECT_EQ(job_->Submit(Graph()).Wait().code(), StatusCode::kCancelled);
}

TEST_F(LaneTest, APooledBufferIsNewToItsUser) {
  for (const int64_t size : {100, 1'000'000}) {
    std::optional old = job_->CreateVector<double>(size).value();
    const Loop stale = Increment(*old);
    const uint64_t place = internal::BufferState::Of(*old).placement.segment();
    Complete(stale);
    old.reset();
    const Buffer fresh = job_->CreateVector<double>(size).value();
    if (size == 100) {
      EXPECT_EQ(internal::BufferState::Of(fresh).placement.segment(), place);
    }
    EXPECT_THAT(job_->Submit(stale).Wait(), FailsWith(StatusCode::kNotFound, "it was freed"));
    Complete(Increment(fresh));
    const std::string name = absl::StrCat("of", size);
    ASSERT_OK(job_->Publish(name, {fresh}));
    EXPECT_EQ(Load(job_->OpenName(name)->buffers[0]).values, std::vector<double>(size, 1));
    EXPECT_THAT(fresh.Read<double>(), FailsWith(StatusCode::kNotFound, "it was freed"));
  }
}

TEST_F(LaneTest, PooledScratchStartsAsZerosAndGoesByItself) {
  const Buffer three = Number(3), out = Number(0);
  int reused = 0;
  const auto add_to_new_scratch = [&] {
    const Buffer scratch = job_->CreateVector<double>(1, {.scratch = true}).value();
    if (scratch.tile().buffer_id() >= wire::kBufferGeneration) ++reused;
    job_->Submit(Axpy(1.0, three, scratch));
    Complete(Copy(scratch, out));
    return ValueOf(out);
  };
  const int64_t before = StatusOfJob(job_->id()).buffer_bytes;
  for (int call = 0; call < 100; ++call) ASSERT_EQ(add_to_new_scratch(), 3);
  EXPECT_GT(reused, 0);
  EXPECT_TRUE(Eventually([&] { return StatusOfJob(job_->id()).buffer_bytes == before; }));
}

TEST_F(LaneTest, ABufferIsNotReusedWhileARunHasIt) {
  const Buffer one = Number(1);
  const hetd::Run endless = job_->Submit(Endless(one, Number(0)));
  ASSERT_TRUE(Eventually([&] { return endless.Progress().value().tasks > 0; }));
  const Buffer fresh = job_->CreateVector<double>(1).value();
  const int64_t tasks = endless.Progress().value().tasks;
  ASSERT_TRUE(Eventually([&] { return endless.Progress().value().tasks > tasks; }));
  EXPECT_EQ(ValueOf(fresh), 0);
}

TEST_F(LaneTest, ThePoolGivesWayToItsJobAndEmptiesByItself) {
  constexpr int64_t kMiB = 1 << 20, kDoubles = kMiB / 8;
  ASSERT_OK(job_->CreateVector<double>(60 * kDoubles));
  ASSERT_OK(job_->CreateVector<double>(980 * kDoubles, {.scratch = true}));
  ASSERT_OK(job_->CreateVector<double>(50 * kDoubles));
  EXPECT_TRUE(Eventually([&] { return StatusOfJob(job_->id()).buffer_bytes == 0; }));
  EXPECT_FALSE(absl::StrContains(ReadFile("/proc/self/maps"), "hetd-buffers"));
}

TEST_F(LaneTest, ThePoolGivesWayToAnotherJob) {
  constexpr int64_t kDoubles = (1 << 20) / 8;
  ASSERT_OK_AND_ASSIGN(const Job other, Job::Open({daemon_->address()}));
  ASSERT_OK(job_->CreateVector<double>(60 * kDoubles));
  Complete(Graph());
  EXPECT_OK(other.CreateVector<double>(980 * kDoubles, {.scratch = true}));
}

// Their answers are far more than a ring holds.
TEST_F(LaneTest, RunsThatNobodyWaitsForAllEndInOrder) {
  constexpr int kRuns = 19'000;
  const Buffer one = Number(1), x = Number(0), gate = Number(0);
  const hetd::Run endless = job_->Submit(Endless(one, gate));
  std::vector<hetd::Run> runs;
  runs.reserve(kRuns);
  for (int run = 0; run < kRuns; ++run) {
    Graph graph;
    graph.Add(Fill(gate, 0.0));
    graph.Add(Axpy(1.0, gate, x));
    graph.Add(Increment(x));
    graph.AddResult("x", x);
    runs.push_back(job_->Submit(graph));
  }
  endless.Cancel();
  ASSERT_TRUE(Eventually([&] { return StatusOfJob(job_->id()).cores == 0; }));
  for (int run = 0; run < kRuns; ++run) {
    ASSERT_OK(runs[run].Wait());
    ASSERT_EQ(runs[run].report().results["x"], run + 1);
  }
  for (int run = 0; run < 300'000; ++run) job_->Submit(Increment(x));
  EXPECT_EQ(ValueOf(x), kRuns + 300'000);
}

TEST_F(LaneTest, SubmittingGoesOnWhileTheExecutorReadsNothing) {
  const Buffer x = Number(0), one = Number(1);
  for (int call = 0; call < 5; ++call) Complete(Increment(x));
  double expected = 5;
  for (int round = 0; round < 3; ++round) {
    const auto stopped = Stopped(job_->executor_pid());
    // More than the ring holds, and they do not commute.
    for (int call = 0; call < 1300; ++call) {
      job_->Submit(Increment(x));
      job_->Submit(Gemm(1.0, one, one, -1.0, x));
      expected = 1 - (expected + 1);
    }
    job_->Submit(Increment(x));
    ++expected;
  }
  EXPECT_EQ(ValueOf(x), expected);
}

TEST_F(LaneTest, AJobFallsIdleAfterALoopThatWasLongerThanForeseen) {
  const Source source(R"(KERNEL void toil(INDEX i, IN(long) rounds, INOUT(double) y) {
    for (long round = 0; round < rounds[0]; ++round) y[i] = 0.5 * y[i] + 1;
  })");
  const Buffer rounds = job_->CreateVector<int64_t>(1).value(), y = Number(0);
  for (int attempt = 0; attempt < 4; ++attempt) {
    rounds.Write<int64_t>().value()(0) = 0;
    for (int call = 0; call < 50; ++call) Complete(ParallelFor(source, 1, {rounds, y}));
    // With no lookout left, the worker on this thread's CPU takes the next.
    for (int call = 0; call < attempt; ++call) {
      absl::SleepFor(absl::Milliseconds(20));
      Complete(ParallelFor(source, 1, {rounds, y}));
    }
    rounds.Write<int64_t>().value()(0) = 20'000'000;
    Complete(ParallelFor(source, 1, {rounds, y}));
    ASSERT_TRUE(Eventually([&] { return StatusOfJob(job_->id()).cores == 0; }));
  }
}

TEST_F(LaneTest, TheDaemonKnowsHowTheLastRunWent) {
  for (const bool fails_last : {true, false}) {
    ASSERT_OK_AND_ASSIGN(job_, Job::Open({daemon_->address()}));
    const std::string id = job_->id();
    const Buffer x = Number(0), zero = Number(0);
    for (int call = 0; call < 20; ++call) Complete(Increment(x));
    ASSERT_FALSE(job_->Submit(Getrf(zero)).Wait().ok());
    if (!fails_last) Complete(Increment(x));
    job_.reset();
    EXPECT_TRUE(
        Eventually([&] { return StatusOfJob(id).state == (fails_last ? "failed" : "done"); }));
  }
}

TEST_F(LaneTest, AStreamOfCallsIsChargedAndAnIdleJobCostsNothing) {
  const Buffer x = job_->CreateVector<double>(100).value();
  Complete(Increment(x));
  const double before = StatusOfJob(job_->id()).cpu_seconds;
  EXPECT_TRUE(Eventually([&] {
    for (int call = 0; call < 20'000; ++call) Complete(Increment(x));
    return StatusOfJob(job_->id()).cpu_seconds > before + 0.2;
  }));
  EXPECT_TRUE(Eventually([&] {
    const std::string schedule = ScheduleOf(job_->executor_pid());
    absl::SleepFor(absl::Milliseconds(300));
    return ScheduleOf(job_->executor_pid()) == schedule;
  }));
  EXPECT_THAT(StatusOfJob(job_->id()).waits_for, testing::HasSubstr("its client"));
}

TEST_F(LaneTest, ARequestForTheDaemonEndsTheJob) {
  v1::Request request;
  request.set_sequence(lane::kFirstSequence + 1);
  request.mutable_load()->set_library("not allowed");
  lane::RingWriter(OnlyLane()->requests).Write(lane::kRequest, {request.SerializeAsString()});
  OnlyLane()->lookout.Announce();
  ASSERT_TRUE(Eventually([&] { return StatusOfJob(job_->id()).state == "failed"; }));
  EXPECT_THAT(job_->Submit(Graph()).Wait(),
              FailsWith(StatusCode::kAborted, "its client has damaged the lane"));
}

TEST_F(LaneTest, AClientThatScribblesHarmsOnlyItsOwnJob) {
  ASSERT_OK_AND_ASSIGN(job_, Job::Open({.address = daemon_->address(), .uses_lane = false}));
  const Buffer ours = Number(0);
  std::mt19937 random(1);
  const int rounds = IsExhaustive() ? 400 : 24;
  for (int round = 1; round <= rounds; ++round) {
    ASSERT_OK_AND_ASSIGN(const Job doomed, Job::Open({daemon_->address()}));
    const Buffer x = doomed.CreateVector<double>(round % 2 == 0 ? 10 : 100'000).value();
    for (int call = 0; call < 10; ++call) ASSERT_OK(doomed.Submit(Increment(x)).Wait());
    for (int call = 0; call < 200; ++call) doomed.Submit(Increment(x));

    // All of it, the part that controls waking, or the requests.
    lane::Page& page = *OnlyLane();
    const absl::Span<char> bytes =
        round % 3 == 2
            ? absl::MakeSpan(page.requests.bytes)
            : absl::MakeSpan(reinterpret_cast<char*>(&page),
                             round % 3 == 0 ? sizeof(page) : offsetof(lane::Page, marks));
    for (int pass = 0; pass < 3; ++pass) {
      for (char& byte : bytes) byte = static_cast<char>(random() % (pass == 0 ? 3 : 256));
      page.requests.written += 8 * (random() % 4);
      Futex::Wake(reinterpret_cast<const Futex::Word*>(&page.lookout)[1]);
      Complete(Increment(ours));
    }
    EXPECT_THAT(StatusOfJob(doomed.id()).error.ToString(),
                testing::Not(testing::HasSubstr("signal")));
    CancelJob(doomed.id(), {daemon_->address()}).IgnoreError();
    EXPECT_FALSE(doomed.CreateVector<double>(1).ok());
  }
  EXPECT_EQ(ValueOf(ours), 3 * rounds);
}

}  // namespace
}  // namespace hetd::test
