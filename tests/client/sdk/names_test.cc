// Buffers and factorisations that outlive their job.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "tests/client/sdk/fixture.h"
#include "tests/support/eventually.h"

namespace hetd::test {
namespace {

using absl::StatusCode;

// Of the file that is mapped at an address.
uint64_t InodeAt(const void* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    uint64_t first = 0, end = 0, inode = 0;
    std::string ignored;
    (fields >> std::hex >> first).ignore() >> end >> ignored >> ignored >> ignored >> std::dec >>
        inode;
    if (reinterpret_cast<uintptr_t>(address) - first < end - first) return inode;
  }
  return 0;
}

class NamesTest : public SdkTest {
 protected:
  bool NeedsOwnDaemon() const override { return true; }
  void NextJob() { job_ = Job::Open({daemon_->address()}).value(); }
  // Less what jobs' processes take besides their buffers.
  int64_t BytesInUse() const {
    const NodeStatus status = GetStatus("", {daemon_->address()}).value();
    int64_t bytes = status.devices[0].bytes_in_use;
    for (const JobStatus& job : status.jobs) bytes -= job.memory_bytes - job.buffer_bytes;
    return bytes;
  }

  const Dense large_ = Dense::Random(300, 300, 1);
  const Dense small_ = Dense::Random(5, 3, 2);
};

class NamesWithADeviceTest : public NamesTest {
  std::vector<std::string> Flags() const override { return {"--devices", "cpu,opencl"}; }
};

TEST_F(NamesTest, ALargeBufferIsNotCopiedAndCannotBeChanged) {
  const Buffer large = Store(large_);
  const uint64_t inode = InodeAt(large.Read<double>()->data());
  const Buffer small = Store(small_, {.layout = Layout::kRowMajor, .stride = 7});
  ASSERT_OK(job_->Publish("pair", {large, small}, {.notes = {{"unit", "m"}}}));
  EXPECT_THAT(large.Read<double>(), FailsWith(StatusCode::kNotFound, "freed"));
  NextJob();

  ASSERT_OK_AND_ASSIGN(const Named named, job_->OpenName("pair"));
  EXPECT_EQ(named.info.notes.at("unit"), "m");
  EXPECT_EQ(Load(named.buffers[0]).values, large_.values);
  EXPECT_EQ(Load(named.buffers[1]).values, small_.values);
  for (const Buffer& buffer : named.buffers) {
    EXPECT_THAT(buffer.Write<double>(), IsInvalid("read-only"));
    EXPECT_THAT(job_->Submit(Fill(buffer, 0.0)).Wait(), IsInvalid("read-only"));
  }
  ASSERT_OK_AND_ASSIGN(const View<const double> view, named.buffers[0].Read<double>());
  EXPECT_EQ(InodeAt(view.data()), inode);
  EXPECT_NE(mprotect(const_cast<double*>(view.data()), 8, PROT_READ | PROT_WRITE), 0);
}

TEST_F(NamesWithADeviceTest, ItHoldsWhatEarlierRunsLeftOnADevice) {
  const Buffer x = Store(large_), y = Store(large_);
  job_->Submit(Axpy(1.0, x, y), {.on = {"opencl"}});
  ASSERT_OK(job_->Publish("twice", {y}));
  ASSERT_OK_AND_ASSIGN(const Named named, job_->OpenName("twice"));
  ASSERT_OK(job_->Submit(Axpy(-0.5, named.buffers[0], x), {.on = {"opencl"}}).Wait());
  EXPECT_EQ(Load(x).values, Dense(300, 300).values);
}

TEST_F(NamesTest, AForkedChildCannotChangeIt) {
  const Buffer buffer = Store(large_);
  double* const mapped = buffer.Write<double>()->data();
  const pid_t child = fork();
  if (child == 0) {
    raise(SIGSTOP);
    *mapped = 7;
    _exit(0);
  }
  waitpid(child, nullptr, WUNTRACED);
  EXPECT_OK(job_->Publish("safe", {buffer}));
  kill(child, SIGCONT);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(Load(job_->OpenName("safe")->buffers[0]).values, large_.values);
}

TEST_F(NamesTest, ARefusalLosesNothing) {
  const Buffer large = Store(large_), small = Store(small_), failed = Number(0);
  const Buffer scratch = job_->CreateVector<double>(1, {.scratch = true}).value();
  EXPECT_FALSE(job_->Submit(Getrf(failed)).Wait().ok());
  ASSERT_OK(job_->Publish("taken", {Number(1)}));

  const auto with = [&](const Buffer& third) {
    return job_->Publish("new", {large, small, third});
  };
  EXPECT_THAT(with(failed), FailsWith(StatusCode::kFailedPrecondition, "zero pivot"));
  EXPECT_THAT(with(scratch), IsInvalid("scratch"));
  EXPECT_THAT(with(large), IsInvalid("twice"));
  EXPECT_THAT(with(job_->OpenName("taken")->buffers[0]), IsInvalid("has a name"));
  EXPECT_THAT(job_->Publish("taken", {large}), FailsWith(StatusCode::kAlreadyExists, "taken"));
  EXPECT_THAT(job_->Publish("a/b", {large}), IsInvalid("letters"));
  EXPECT_THAT(job_->Publish("new", {large}, {.readers = {"no one"}}),
              FailsWith(StatusCode::kNotFound, "no user"));
  EXPECT_THAT(job_->Publish("new", {large}, {.lifetime = absl::Hours(999)}),
              FailsWith(StatusCode::kResourceExhausted, "name_seconds"));
  {
    const auto view = small.Read<double>();
    EXPECT_THAT(job_->Publish("new", {large, small}),
                FailsWith(StatusCode::kFailedPrecondition, "view"));
  }
  EXPECT_EQ(Load(large).values, large_.values);
  EXPECT_EQ(Load(small).values, small_.values);
  EXPECT_OK(job_->Submit(Fill(large, 1.0)).Wait());
  EXPECT_OK(job_->Publish("new", {large, small}));
}

TEST_F(NamesTest, ItsMemoryGoesWithTheNameAndTheLastReader) {
  ASSERT_OK(job_->Publish("brief", {Store(large_)}, {.lifetime = absl::Milliseconds(1)}));
  ASSERT_OK(job_->Publish("lasting", {Store(large_)}));
  NextJob();
  EXPECT_TRUE(Eventually([&] { return BytesInUse() == 300 * 300 * 8; }));
  EXPECT_THAT(job_->OpenName("brief"), FailsWith(StatusCode::kNotFound, "expired"));
  {
    ASSERT_OK_AND_ASSIGN(const Named named, job_->OpenName("lasting"));
    ASSERT_OK(RemoveName("lasting", {daemon_->address()}));
    EXPECT_TRUE(ListNames({daemon_->address()})->empty());
    EXPECT_EQ(Load(named.buffers[0]).values, large_.values);
  }
  EXPECT_TRUE(Eventually([&] { return BytesInUse() == 0; }));
}

TEST_F(NamesWithADeviceTest, OneJobFactorsAndAnotherSolves) {
  const Dense b = Dense::Random(300, 2, 3);
  const auto solves = [&](const Factorization& factorization) {
    const Buffer x = Store(b);
    ASSERT_OK_AND_ASSIGN(const SolveReport report, factorization.Solve(x, {.on = {"cpu"}}));
    EXPECT_LT(SolveResidual(large_, Load(x), b, 0x1p-53), 16);
    EXPECT_GT(report.rcond, 0);
    EXPECT_EQ(report.bytes_copied, 0);
  };
  {
    ASSERT_OK_AND_ASSIGN(Factorization made,
                         Factorization::Compute(*job_, Store(large_), {.on = {"cpu"}}));
    ASSERT_OK(made.Keep("factors"));
    solves(made);
  }
  NextJob();
  solves(Factorization::Open(*job_, "factors").value());
  ASSERT_OK(job_->Publish("plain", {Store(large_)}));
  EXPECT_THAT(Factorization::Open(*job_, "plain"), IsInvalid("not a factorisation"));
}

}  // namespace
}  // namespace hetd::test
