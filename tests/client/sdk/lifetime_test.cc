// What happens when clients, executors and the daemon end.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "tests/client/sdk/fixture.h"
#include "tests/support/eventually.h"

namespace hetd::test {
namespace {

using absl::StatusCode;

// A zombie holds nothing.
bool IsRunning(pid_t pid) {
  const std::string status = ReadFile(absl::StrCat("/proc/", pid, "/status"));
  return !status.empty() && !absl::StrContains(status, "zombie");
}

class LifetimeTest : public SdkTest {
 protected:
  bool NeedsOwnDaemon() const override { return true; }
  // Room for one of the tests' large buffers, so that a leak shows as a refusal. A spare executor
  // would blur the counts.
  std::vector<std::string> Flags() const override {
    return {"--devices", "cpu", "--memory-limit", "48MiB", "--spare-executors", "0"};
  }

  // The daemon's descriptors, its mappings of shared memory, and its children.
  std::array<int, 3> Holdings() const {
    namespace fs = std::filesystem;
    const fs::path proc = absl::StrCat("/proc/", daemon_->pid());
    std::array<int, 3> held{};
    std::error_code ignored;
    held[0] = static_cast<int>(std::distance(fs::directory_iterator(proc / "fd", ignored), {}));
    const std::string maps = ReadFile(proc / "maps");
    for (size_t at = 0; (at = maps.find("memfd:hetd", at + 1)) != std::string::npos;) ++held[1];
    const std::string parent = absl::StrCat("\nPPid:\t", daemon_->pid(), "\n");
    for (const auto& entry : fs::directory_iterator("/proc", ignored)) {
      held[2] += absl::StrContains(ReadFile(entry.path() / "status"), parent) ? 1 : 0;
    }
    return held;
  }

  // `before` may have counted a file that the daemon had open for a moment.
  bool IsBackTo(const std::array<int, 3>& before) const {
    const auto [descriptors, mappings, children] = Holdings();
    return descriptors <= before[0] && mappings == before[1] && children == before[2];
  }

  void ExpectAllReturned(const std::array<int, 3>& before) {
    EXPECT_TRUE(Eventually([&] { return IsBackTo(before); }))
        << testing::PrintToString(Holdings()) << " after " << testing::PrintToString(before);
    ASSERT_OK_AND_ASSIGN(const Buffer large, job_->CreateMatrix<double>(2000, 2000));
    EXPECT_OK(job_->Submit(Fill(large, 1)).Wait());
  }
};

TEST(JobDeathTest, OpeningOneLeavesTheProgramsDeadlockDetectionAlone) {
  const auto open_and_lock_in_both_orders = [] {
    Job::Open({"unix:nobody"}).IgnoreError();
    absl::Mutex a, b;
    for (const auto& [first, second] : {std::pair(&a, &b), std::pair(&b, &a)}) {
      const absl::MutexLock outer(first), inner(second);
    }
  };
  // Only a build of Abseil for debugging, such as Debian's, detects anything.
  if (!std::filesystem::exists("/etc/debian_version")) GTEST_SKIP() << "this is not Debian";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(open_and_lock_in_both_orders(), "deadlock");
}

TEST_F(LifetimeTest, AKilledClientsResourcesReturn) {
  const auto before = Holdings();
  for (int i = 0; i < 3; ++i) {
    // Tiny tiles make a long run. With smaller ones yet, their records would pass the memory limit.
    ASSERT_OK_AND_ASSIGN(
        const auto client,
        Process::Spawn({ProgramPath("het"), "--address", daemon_->address(), "solve",
                        "dominant:2000", "--method", "lu-nopivot", "--tile", "4"}));
    ASSERT_TRUE(Eventually([&] {
      return absl::StrContains(ReadFile(absl::StrCat("/proc/", client->pid(), "/maps")),
                               "hetd-buffers");
    })) << client->err();
    absl::SleepFor(absl::Milliseconds(200 * i));
    client->Signal(SIGKILL);
    EXPECT_EQ(client->Wait(), 128 + SIGKILL) << client->err();
    ASSERT_TRUE(Eventually([&] { return IsBackTo(before); }));
  }
  ExpectAllReturned(before);
}

TEST_F(LifetimeTest, AKilledExecutorFailsItsJobAlone) {
  const auto before = Holdings();
  {
    ASSERT_OK_AND_ASSIGN(const Job doomed, Job::Open({daemon_->address()}));
    ASSERT_OK_AND_ASSIGN(const Buffer a, doomed.CreateMatrix<double>(2000, 2000));
    ASSERT_OK_AND_ASSIGN(const auto numbers, doomed.CreateBuffers({.rows = 1}, 2));
    ASSERT_OK_AND_ASSIGN(const auto view, a.Write<double>());
    const hetd::Run run = doomed.Submit(Endless(numbers[0], numbers[1]));
    ASSERT_TRUE(Eventually([&] { return run.Progress().value().tasks > 0; }));

    kill(doomed.executor_pid(), SIGSEGV);
    const auto killed = FailsWith(StatusCode::kAborted, "the job's executor");
    EXPECT_THAT(run.Wait(), killed);
    EXPECT_THAT(doomed.CreateVector<double>(1), killed);
    view(1999, 1999) = 1;  // Its pages are still there.
  }
  ExpectAllReturned(before);
}

TEST_F(LifetimeTest, AForkedChildGetsAClearErrorAndLeavesTheJobAlone) {
  std::optional<Buffer> x = Number(5);
  const pid_t child = fork();
  if (child == 0) {
    const absl::Status used = job_->Submit(Fill(*x, 1)).Wait();
    const absl::Status viewed = x->Read<double>().status();
    const absl::Status opened = Job::Open({daemon_->address()}).status();
    x.reset();
    job_.reset();
    const auto is_clear = [](const absl::Status& status) {
      return absl::IsFailedPrecondition(status) && absl::StrContains(status.message(), "forked");
    };
    _exit(is_clear(used) && is_clear(viewed) && is_clear(opened) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(ValueOf(*x), 5);
}

TEST_F(LifetimeTest, HandlesOutliveTheirJob) {
  const Buffer one = Number(1), count = Number(0);
  const View<const double> view = one.Read<double>().value();
  const hetd::Run run = job_->Submit(Endless(one, count));
  const pid_t executor = job_->executor_pid();
  job_.reset();
  EXPECT_FALSE(IsRunning(executor));
  EXPECT_THAT(run.Wait(), FailsWith(StatusCode::kCancelled, "closed"));
  EXPECT_THAT(count.Read<double>(), FailsWith(StatusCode::kCancelled, "closed"));
  EXPECT_EQ(view(0), 1);
}

TEST_F(LifetimeTest, ADeadDaemonIsAnErrorAndTakesItsExecutorsAlong) {
  const Buffer one = Number(1), count = Number(0);
  const hetd::Run run = job_->Submit(Endless(one, count));
  daemon_->process().Signal(SIGKILL);
  EXPECT_THAT(run.Wait(), FailsWith(StatusCode::kUnavailable, "hetd"));
  EXPECT_TRUE(Eventually([&] { return !IsRunning(job_->executor_pid()); }));
  daemon_->process().Wait();
  EXPECT_THAT(Job::Open({daemon_->address()}), FailsWith(StatusCode::kUnavailable, "cannot reach"));
}

TEST_F(LifetimeTest, SigtermLetsRunningWorkFinish) {
  const Buffer one = Number(1), count = Number(0);
  const hetd::Run run = job_->Submit(Endless(one, count));
  ASSERT_TRUE(Eventually([&] { return run.Progress().value().tasks > 0; }));
  daemon_->process().Signal(SIGTERM);
  ASSERT_TRUE(Eventually([&] { return !Job::Open({daemon_->address()}).ok(); }));
  EXPECT_FALSE(daemon_->process().WaitFor(absl::Milliseconds(1500)));
  EXPECT_EQ(ValueOf(Number(3)), 3);

  run.Cancel();
  EXPECT_EQ(daemon_->process().Wait(), 0);
  EXPECT_EQ(one.Read<double>().status().code(), StatusCode::kUnavailable);
}

TEST_F(LifetimeTest, BusyJobsShareTheCoresAndAllMakeProgress) {
  std::vector<Job> jobs;
  std::vector<hetd::Run> runs;
  for (int i = 0; i < 3; ++i) {
    const Job& job = jobs.emplace_back(Job::Open({daemon_->address()}).value());
    const auto numbers = job.CreateBuffers({.rows = 1}, 2).value();
    runs.push_back(job.Submit(Endless(numbers[0], numbers[1])));
  }
  // Each job that leaves moves the others' leases.
  for (; !runs.empty(); runs.erase(runs.begin()), jobs.erase(jobs.begin())) {
    for (const hetd::Run& run : runs) {
      const int64_t so_far = run.Progress().value().tasks;
      EXPECT_TRUE(Eventually([&] { return run.Progress().value().tasks > so_far + 20'000; }));
    }
  }
}

}  // namespace
}  // namespace hetd::test
