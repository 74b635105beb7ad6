// Many jobs on one daemon: weighted shares, a small request beside a large one, and starting a job.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <filesystem>
#include <future>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "hetd/hetd.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/workloads.h"

namespace hetd::bench {
namespace {

using test::Dense;

absl::Status FillAndFactor(const Factoring& lu) {
  HETD_RETURN_IF_ERROR(lu.Fill());
  return lu.Factor();
}

// Loops so short that the job's time is mostly that of its lane.
absl::Status MakeSmallCalls(const Job& job, const std::atomic<bool>& is_over) {
  constexpr int64_t kSize = 1000;
  const Dense x = Dense::Random(kSize, 1, 1), y = Dense::Random(kSize, 1, 2);
  HETD_ASSIGN_OR_RETURN(const Buffer our_x, Store(job, x));
  HETD_ASSIGN_OR_RETURN(const Buffer our_y, Store(job, y));
  const Loop dot = ParallelReduce({VectorKernels(), "dot"}, kSize, {our_x, our_y}, "dot");
  for (;;) {
    // Ahead of the executor, so that the job always has work.
    for (int call = 0; call < 10'000; ++call) job.Submit(dot);
    const Run last = job.Submit(dot);
    HETD_RETURN_IF_ERROR(last.Wait());
    if (is_over) return CheckDot("hetd's", x, y, last.report().results["dot"]);
  }
}

// Jobs that keep busy until they are ended, each on a thread.
class Load {
 public:
  Load(std::string address, int64_t n) : address_(std::move(address)), a_(Dense::Random(n, n, 1)) {}
  ~Load() { End().IgnoreError(); }

  void Add(uid_t user, bool makes_small_calls = false) {
    jobs_.push_back(std::async(std::launch::async, [=, this]() -> absl::Status {
      // Unlike the C library's call, this changes one thread.
      if (syscall(SYS_setresuid, -1, user, -1) != 0) return absl::InternalError("setresuid failed");
      HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({address_}));
      if (makes_small_calls) return MakeSmallCalls(job, is_over_);
      HETD_ASSIGN_OR_RETURN(const Factoring factoring, Factoring::Create(job, a_));
      do {
        HETD_RETURN_IF_ERROR(FillAndFactor(factoring));
      } while (!is_over_);
      return factoring.Check();
    }));
  }

  absl::Status End() {
    is_over_ = true;
    absl::Status status;
    for (auto& job : std::exchange(jobs_, {})) status.Update(job.get());
    return status;
  }

 private:
  const std::string address_;
  const Dense a_;
  std::atomic<bool> is_over_ = false;
  std::vector<std::future<absl::Status>> jobs_;
};

absl::Status Shares(int jobs_of_lightest, bool makes_small_calls) {
  const test::TemporaryDirectory folder;
  test::WriteFile(folder / "c", "[users.60002]\nweight = 2\n[users.60004]\nweight = 4\n");
  HETD_ASSIGN_OR_RETURN(const auto daemon,
                        test::Daemon::Start({"--devices", "cpu", "--config", folder / "c"}));
  chmod(std::filesystem::path(daemon->socket_path()).parent_path().c_str(), 0755);
  Load load(daemon->address(), 2000);
  for (int job = 0; job < jobs_of_lightest; ++job) load.Add(60'001, makes_small_calls);
  // Two each, so that one has work while the other's client fills its matrix.
  for (const uid_t user : {60'002, 60'002, 60'004, 60'004}) load.Add(user);

  std::map<std::string, double> used;
  double total = 0;
  // Jobs take in their first backlogs out of turn, and need a few seconds to pay for that.
  for (const int sign : {-1, 1}) {
    absl::SleepFor(absl::Seconds(sign < 0 ? 6 : 10));
    HETD_ASSIGN_OR_RETURN(const NodeStatus status, GetStatus("", {daemon->address()}));
    for (const JobStatus& job : status.jobs) {
      used[job.user] += sign * job.cpu_seconds;
      total += sign * job.cpu_seconds;
    }
  }
  double worst = 0;
  for (const int weight : {1, 2, 4}) {
    worst = std::max(worst, std::abs(used[absl::StrCat(60'000 + weight)] / total * 7 / weight - 1));
  }
  Verdict(absl::StrCat("worst % off 1 : 2 : 4, the first with ", jobs_of_lightest, " jobs",
                       makes_small_calls ? " of small calls" : ""),
          {100 * worst}, Bound::kAtMost, 5);
  return load.End();
}

absl::Status Interactive(const std::string& address) {
  const Dense a = Dense::Random(64, 64, 2);
  HETD_ASSIGN_OR_RETURN(const Job job,
                        Job::Open({.address = address, .job_class = JobClass::kInteractive}));
  HETD_ASSIGN_OR_RETURN(const Factoring small, Factoring::Create(job, a));
  Load load(address, 8000);
  load.Add(geteuid());
  absl::SleepFor(absl::Seconds(1));
  Samples times;
  for (int request = 0; request < 500; ++request) {
    absl::SleepFor(absl::Milliseconds(10));
    const Stopwatch watch;
    HETD_RETURN_IF_ERROR(FillAndFactor(small));
    times.push_back(1e3 * watch.seconds());
  }
  HETD_RETURN_IF_ERROR(small.Check());
  std::ranges::sort(times);
  Verdict("99th percentile beside an LU of 8000, ms", {times[494]}, Bound::kAtMost, 10);
  return load.End();
}

absl::Status Starts(const std::string& address) {
  const Dense a = Dense::Random(64, 64, 3);
  Samples times;
  std::deque<Job> jobs;
  std::deque<Factoring> open;
  while (jobs.size() < 200) {
    const bool is_timed = jobs.size() < 21;
    if (is_timed) absl::SleepFor(absl::Milliseconds(200));
    const Stopwatch watch;
    HETD_ASSIGN_OR_RETURN(Job job, Job::Open({address}));
    HETD_ASSIGN_OR_RETURN(Factoring factoring,
                          Factoring::Create(jobs.emplace_back(std::move(job)), a));
    HETD_RETURN_IF_ERROR(FillAndFactor(factoring));
    if (is_timed) times.push_back(1e3 * watch.seconds());
    open.push_back(std::move(factoring));
  }
  for (const Factoring& factoring : open) HETD_RETURN_IF_ERROR(factoring.Check());
  Verdict("connect to first result, ms", times, Bound::kAtMost, 15);
  Figure("jobs open at once, each checked", absl::StrCat(open.size()));
  return absl::OkStatus();
}

}  // namespace

absl::Status Sharing(const Setup& setup) {
  Heading("Many jobs at once");
  HETD_RETURN_IF_ERROR(Starts(setup.daemon->address()));
  HETD_RETURN_IF_ERROR(Interactive(setup.daemon->address()));
  if (geteuid() != 0) {
    Figure("weighted shares", "left out: only root can act as several users");
    return absl::OkStatus();
  }
  for (const bool makes_small_calls : {false, true}) {
    for (const int jobs : {2, 20}) HETD_RETURN_IF_ERROR(Shares(jobs, makes_small_calls));
  }
  return absl::OkStatus();
}

}  // namespace hetd::bench
