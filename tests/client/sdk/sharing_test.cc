// Jobs beside each other and beside other programs, on the doubles of CUDA and NVML.

#include <unistd.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/client/sdk/fixture.h"
#include "tests/doubles/gpu/setup.h"
#include "tests/support/eventually.h"

namespace hetd::test {
namespace {

using absl::StatusCode;

class SharingTest : public SdkTest {
 protected:
  void SetUp() override {}

  void Start(const std::string& config, const std::string& settings = "") {
    job_.reset();  // Or an earlier daemon would wait for it.
    WriteFile(folder_ / "config", config);
    Environment environment = doubles::GpuDouble::Cuda().Environment(settings);
    environment["LD_LIBRARY_PATH"] += ":" + folder_.path().string();  // Opens it to the sandbox.
    environment["HETD_NVML_DOUBLE"] = folder_ / "pids";
    environment["HETD_GPU_DOUBLE_CONTEXTS"] = folder_ / "contexts";  // If a test makes it.
    environment["HETD_GPU_DOUBLE_BROKEN"] = folder_ / "broken";
    environment["HETD_GPU_DOUBLE_GONE"] = folder_ / "gone";
    ASSERT_OK_AND_ASSIGN(daemon_, Daemon::Start({"--devices", "cpu,cuda", "--memory-mode",
                                                 "cuda=copy", "--config", folder_ / "config"},
                                                environment));
    ASSERT_OK_AND_ASSIGN(job_, Job::Open({daemon_->address()}));
  }
  void SetGpuUsers(const std::string& pids) const {
    WriteFile(folder_ / "next", pids);
    std::filesystem::rename(folder_ / "next", folder_ / "pids");
  }
  DeviceStatus Gpu() const { return GetStatus("", {daemon_->address()})->devices[1]; }
  JobStatus StatusOfJob(const Job& job) const {
    return GetStatus(job.id(), {daemon_->address()})->jobs[0];
  }

  const TemporaryDirectory folder_;
  const Dense ones_ = [] {
    Dense ones(600, 600);
    std::ranges::fill(ones.values, 1);
    return ones;
  }();
};

TEST_F(SharingTest, AnIdleJobGivesUpItsContextAndGoesOnLater) {
  Start("idle_release = 0", "tell=1");
  const Buffer x = Store(ones_), y = Store(ones_);
  for (int round = 1; round <= 2; ++round) {
    const size_t before = daemon_->log().size();
    ASSERT_OK(job_->Submit(Axpy(1.0, x, y), {.on = {"cuda"}}).Wait());
    ASSERT_TRUE(
        Eventually([&] { return absl::StrContains(daemon_->log().substr(before), "released"); }));
    EXPECT_THAT(daemon_->log().substr(before), testing::HasSubstr("with 0 handles and 0 bytes"));
  }
  EXPECT_EQ(Load(y).values, std::vector<double>(ones_.values.size(), 3));
}

TEST_F(SharingTest, AGpuThatAnotherProgramUsesIsAvoided) {
  SetGpuUsers(absl::StrCat(getpid()));
  Start("");
  ASSERT_TRUE(Eventually([&] { return Gpu().hold == "in use outside hetd"; }));
  const Buffer x = Number(1), y = Number(0);
  EXPECT_FALSE(
      Complete(Axpy(1.0, x, y), {.policy = "round-robin"}).tasks_by_device.contains("cuda0"));
  const hetd::Run pinned = job_->Submit(Axpy(1.0, x, y), {.on = {"cuda"}});
  EXPECT_TRUE(Eventually(
      [&] { return StatusOfJob(*job_).waits_for == "cuda0, which is in use outside hetd"; }));

  SetGpuUsers(absl::StrCat(job_->executor_pid()));
  ASSERT_OK(pinned.Wait());
  EXPECT_EQ(ValueOf(y), 2);
}

TEST_F(SharingTest, InAContainerAnExecutorAccountsForOneUnknownProcess) {
  Start("");
  ASSERT_OK(job_->Submit(Fill(Number(0), 1.0), {.on = {"cuda"}}).Wait());
  const hetd::Run busy =
      job_->Submit(Endless(Number(1), Number(0)), {.on = {"cpu"}});  // It keeps its context.
  SetGpuUsers("2000000001 2000000002");
  ASSERT_TRUE(Eventually([&] { return !Gpu().hold.empty(); }));
  SetGpuUsers("2000000001");
  EXPECT_TRUE(Eventually([&] { return Gpu().hold.empty(); }));
}

TEST_F(SharingTest, ANeighbourHoldsOnlyItsOwnMigInstance) {
  SetGpuUsers(absl::StrCat(getpid(), "@1"));
  Start("", "devices=2 mig=1");
  ASSERT_TRUE(
      Eventually([&] { return !GetStatus("", {daemon_->address()})->devices[2].hold.empty(); }));
  EXPECT_EQ(Gpu().hold, "");
}

// The parameter leaves room for one context: by exclusive-process mode, or for want of memory.
class OneContextTest : public SharingTest, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(, OneContextTest, testing::Values("mode=3", "contexts=1"));

TEST_P(OneContextTest, TheSecondJobWaitsAndGoesOn) {
  WriteFile(folder_ / "contexts", "");
  Start("idle_release = 1000", GetParam());
  const RunOptions on_gpu = {.on = {"cuda"}};
  const Buffer kept = Number(0);
  ASSERT_OK(job_->Submit(Fill(kept, 7.0), on_gpu).Wait());
  const auto square = [&] { return job_->CreateMatrix<double>(64, 64).value(); };
  ASSERT_OK(job_->Submit(TiledGemm(1.0, square(), square(), 0.0, square()), on_gpu).Wait());
  const hetd::Run busy = job_->Submit(Endless(Number(1), Number(0)), {.on = {"cpu"}});
  const Job first = *std::move(job_);

  ASSERT_OK_AND_ASSIGN(job_, Job::Open({daemon_->address()}));
  const auto is_waiting = [&] {
    return absl::StrContains(StatusOfJob(*job_).waits_for, "no room for its context");
  };
  const hetd::Run cancelled = job_->Submit(Fill(Number(0), 1.0), on_gpu);
  ASSERT_TRUE(Eventually(is_waiting));
  cancelled.Cancel();
  EXPECT_THAT(cancelled.Wait(), FailsWith(StatusCode::kCancelled, ""));

  const Buffer one = Number(1), sum = Number(0);
  Graph four;
  for (int step = 0; step < 4; ++step) four.Add(Axpy(1.0, one, sum));
  EXPECT_FALSE(Complete(four, {.policy = "round-robin"}).tasks_by_device.contains("cuda0"));

  const hetd::Run pinned = job_->Submit(four, on_gpu);
  ASSERT_TRUE(Eventually(is_waiting));
  busy.Cancel();  // The first job stays open, and gives way because it is idle.
  ASSERT_OK(pinned.Wait());
  EXPECT_EQ(ValueOf(sum), 8);
  EXPECT_EQ(ValueOf(kept), 7);
}

TEST_F(SharingTest, AFailingDeviceIsSetAsideUntilAProbePasses) {
  Start("");
  WriteFile(folder_ / "broken", "");
  EXPECT_THAT(job_->Submit(Fill(Number(0), 1.0), {.on = {"cuda"}}).Wait(),
              FailsWith(StatusCode::kAborted, "cuda0"));
  ASSERT_TRUE(Eventually([&] { return Gpu().hold == "failing"; }));
  std::filesystem::remove(folder_ / "broken");
  job_ = Job::Open({daemon_->address()}).value();
  EXPECT_OK(job_->Submit(Fill(Number(0), 1.0), {.on = {"cuda"}}).Wait());
}

TEST_F(SharingTest, JobsOpenOnTheOtherDevicesWhileOneIsGone) {
  Start("");
  WriteFile(folder_ / "gone", "");
  // A spare executor may have started before.
  for (int job = 0; job < 3; ++job) {
    ASSERT_OK_AND_ASSIGN(job_, Job::Open({daemon_->address()}));
  }
  EXPECT_EQ(Gpu().hold, "failing");
  const Buffer x = Store(ones_), y = Store(ones_);
  ASSERT_OK(job_->Submit(Axpy(1.0, x, y), {.policy = "round-robin"}).Wait());
  EXPECT_EQ(Load(y).values, std::vector<double>(ones_.values.size(), 2));
  std::filesystem::remove(folder_ / "gone");
  EXPECT_TRUE(Eventually([&] { return Gpu().hold.empty(); }));
}

TEST_F(SharingTest, DeviceMemoryIsHeldToTheQuota) {
  for (const std::string key : {"device_memory", "job_device_memory"}) {
    Start("[users.default]\n" + key + " = '1MiB'");
    const Buffer x = Store(ones_), y = Store(ones_);
    EXPECT_THAT(job_->Submit(Axpy(1.0, x, y), {.on = {"cuda"}}).Wait(),
                FailsWith(StatusCode::kResourceExhausted, "device_memory"));
    Graph columns;
    for (int j = 0; j < 600; j += 50) columns.Add(Fill(x.tile().Cols(j, 50), 2.0));
    ASSERT_OK(job_->Submit(columns, {.on = {"cuda"}}).Wait());
    EXPECT_LE(Gpu().bytes_in_use, 1 << 20);
    EXPECT_EQ(Load(x).values, std::vector<double>(ones_.values.size(), 2));
  }
}

// Each slice of 16 rows is padded to its longest, so this packs to 16 times its size.
TEST_F(SharingTest, APreparedObjectPastTheQuotaIsRefusedAndTheJobGoesOn) {
  Start("[users.default]\njob_memory = '64MiB'");
  const auto create = [&](int64_t length) {
    const auto rows = [&](int64_t row, std::vector<SparseEntry>& entries) {
      for (int64_t j = 0; row == 0 && j < length; ++j) entries.push_back({j, 1});
    };
    return SparseMatrix::Create(*job_, ElementType::kF64, 16, length, rows).status();
  };
  EXPECT_THAT(create(1'500'000), FailsWith(StatusCode::kResourceExhausted, "job_memory"));
  // Each of these takes a third of what the job may have, and gives it back.
  for (int round = 0; round < 6; ++round) EXPECT_OK(create(200'000));
}

TEST_F(SharingTest, QueuedTasksCountOverAUsersJobs) {
  Start("[users.default]\nqueued_tasks = 5");
  const hetd::Run endless = job_->Submit(Endless(Number(1), Number(0)));
  ASSERT_OK_AND_ASSIGN(const Job other, Job::Open({daemon_->address()}));
  ASSERT_OK_AND_ASSIGN(const Buffer x, other.CreateVector<double>(1));
  Graph four;
  for (int step = 0; step < 4; ++step) four.Add(Fill(x, 1.0));
  EXPECT_TRUE(Eventually(
      [&] { return absl::StrContains(other.Submit(four).Wait().message(), "queued_tasks"); }));
  endless.Cancel();
  EXPECT_TRUE(Eventually([&] { return other.Submit(four).Wait().ok(); }));
}

TEST_F(SharingTest, ConnectionsAndRequestsPastTheirLimitsAreRefused) {
  Start("[users.default]\nconnections = 2");
  std::optional<Job> second;
  ASSERT_TRUE(Eventually([&] {
    if (auto job = Job::Open({daemon_->address()}); job.ok()) second = *std::move(job);
    return second.has_value();
  }));
  EXPECT_THAT(ListDevices({daemon_->address()}),
              FailsWith(StatusCode::kResourceExhausted, "connections"));
  second.reset();
  EXPECT_TRUE(Eventually([&] { return ListDevices({daemon_->address()}).ok(); }));

  Start("[users.default]\nrequests_per_second = 1");
  int64_t size = 0;  // A buffer of the same size would come out of the job's pool.
  EXPECT_TRUE(Eventually([&] {
    return absl::StrContains(job_->CreateVector<double>(++size).status().message(),
                             "requests_per_second");
  }));
}

// One iteration cannot be divided, so the executor has no point at which to look at its lease.
TEST_F(SharingTest, AJobThatKeepsToNoLeaseIsStoppedForOthers) {
  Start("");
  ASSERT_OK_AND_ASSIGN(const Job greedy, Job::Open({.address = daemon_->address(),
                                                    .job_class = JobClass::kBackground}));
  const Source spin("KERNEL void spin(INDEX i, INOUT(double) x) { for (;;) atomic_add(x, 1.0); }");
  const RunOptions on_cpu = {.on = {"cpu"}};
  const int cores = job_->inventory().devices[0].workers;
  for (int core = 0; core < cores; ++core) {
    greedy.Submit(ParallelFor(spin, {1}, {greedy.CreateVector<double>(1).value()}), on_cpu);
  }
  ASSERT_TRUE(Eventually([&] { return StatusOfJob(greedy).cpu_seconds > 0.5; }));
  for (int core = 0; core < cores; ++core)
    job_->Submit(Endless(Store(ones_), Store(ones_)), on_cpu);
  EXPECT_TRUE(
      Eventually([&] { return absl::StrContains(StatusOfJob(greedy).waits_for, "stopped"); }));
  const auto is_stopped = [&] {
    return absl::StrContains(ReadFile(absl::StrCat("/proc/", greedy.executor_pid(), "/stat")),
                             ") T ");
  };
  EXPECT_TRUE(Eventually(is_stopped));
  job_.reset();
  EXPECT_TRUE(Eventually(std::not_fn(is_stopped)));
}

}  // namespace
}  // namespace hetd::test
