// What a call costs its caller: tasks, submissions, views and buffers with next to no work in them.
#include "tests/bench/calls.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "scheduler/placement/explanation.h"
#include "tests/bench/short_turns.h"
#include "tests/bench/starpu.h"
#include "tests/bench/timekeeper.h"
#include "tests/bench/workloads.h"
#include "tests/support/files.h"

namespace hetd::bench {
namespace {

using test::Dense;

constexpr int64_t kSmallBuffer = 1000;  // Of a small buffer.
constexpr int64_t kTinyLoop = 16;
constexpr double kSubmissions = 1e6;
// A turn stops submitting after this long, which is twice what the target allows.
constexpr double kSubmittingSeconds = 2;

// A request is a number of elements and of seconds.
constexpr char kPythonLoop[] = R"py(
import os, time, numpy as np, hetd
AXPY = "KERNEL void axpy(INDEX i, double a, IN(double) x, INOUT(double) y) { y[i] += a * x[i]; }"
rng = np.random.default_rng(1)
with hetd.Job() as job:
    while request := os.read(0, 64).split():
        n, least = int(request[0]), float(request[1])
        values = rng.integers(-1000, 1000, n).astype(float)
        x, y = job.array(values), job.zeros(n)
        passes = 0
        for _ in ("warm-up", "turn"):
            calls, start = 0, time.perf_counter()
            while (seconds := time.perf_counter() - start) < least or not calls:
                for _ in range(10):
                    hetd.parallel_for(AXPY, n, 0.125, x, y, job=job)
                calls += 10
            passes += calls
        assert (y.numpy() == 0.125 * passes * values).all()
        os.write(0, str(seconds / calls).encode())
)py";

absl::Status Expect(bool is_right, const char* otherwise) {
  return is_right ? absl::OkStatus() : absl::InternalError(otherwise);
}

// For a call that has no peer.
template <typename Call>
absl::Status JudgeAlone(const Setup& setup, const Job& job, const std::string& what,
                        double most_microseconds, const Call& call) {
  const auto turn = [&] { return ShortTurn({job.executor_pid()}, call); };
  HETD_ASSIGN_OR_RETURN(Samples times, Sample(setup.RoundsOr(21), turn));
  for (double& time : times) time *= 1e6;
  Verdict(what + ", in us", times, Bound::kAtMost, most_microseconds);
  return absl::OkStatus();
}

absl::Status RoundTrip(const Setup& setup, const Job& job) {
  Heading("An empty task, there and back");
  const auto ours = [&]() -> absl::StatusOr<double> {
    HETD_ASSIGN_OR_RETURN(const double seconds, ShortTurn({job.executor_pid()}, [&] {
                            return job.Submit(Noop({})).Wait();
                          }));
    const Run run = job.Submit(Noop({}));
    HETD_RETURN_IF_ERROR(run.Wait());
    HETD_RETURN_IF_ERROR(Expect(run.report().tasks == 1, "the empty task did not run"));
    HETD_RETURN_IF_ERROR(AwaitSleep({job.executor_pid()}));  // StarPU does not watch it.
    return seconds;
  };
  std::vector<Runner> runners = {{"hetd", ours}};
  HETD_RETURN_IF_ERROR(AddStarPuWithRoundTrips(runners));
  HETD_RETURN_IF_ERROR(InTurn(setup.RoundsOr(21), runners));
  Judge(runners, scheduler::ShortTime, 5);
  return absl::OkStatus();
}

// Each call of `submit` must depend on the one before, so that the last run's end is the end of
// all. Returns how many there were.
template <typename Submit>
absl::StatusOr<int64_t> JudgeSubmissions(const Setup& setup, const Job& job,
                                         const std::string& what, const Submit& submit) {
  constexpr int64_t kBatch = 1000;  // Between two readings of the clock.
  HETD_RETURN_IF_ERROR(submit().Wait());
  int64_t total = 1;
  const auto millions_a_second = [&]() -> absl::StatusOr<double> {
    HETD_RETURN_IF_ERROR(AwaitSleep({job.executor_pid()}));
    const Stopwatch watch;
    std::optional<Run> last;
    double made = 0;
    do {
      for (int64_t i = 0; i < kBatch; ++i) last = submit();
      made += kBatch;
      total += kBatch;
    } while (made < setup.scale * kSubmissions && watch.seconds() < kSubmittingSeconds);
    HETD_RETURN_IF_ERROR(last->Wait());
    const double seconds = watch.seconds();
    HETD_RETURN_IF_ERROR(Expect(last->report().tasks > 0, "the last submission did not run"));
    return 1e-6 * made / seconds;
  };
  HETD_ASSIGN_OR_RETURN(const Samples rates, Sample(setup.RoundsOr(3), millions_a_second));
  Verdict(
      absl::StrFormat("%s, %d in a turn: millions a second", what, (total - 1) / std::ssize(rates)),
      rates, Bound::kAtLeast, 1);
  return total;
}

absl::Status Submissions(const Setup& setup, const Job& job) {
  Heading("Submissions without waiting, up to the end of the last");
  const Dense x = Dense::Random(kTinyLoop, 1, 1), y = Dense::Random(kTinyLoop, 1, 2);
  HETD_ASSIGN_OR_RETURN(const Buffer our_x, Store(job, x));
  HETD_ASSIGN_OR_RETURN(const Buffer our_y, Store(job, y));
  const auto loop = [&] {
    return job.Submit(ParallelFor({VectorKernels(), "axpy"}, kTinyLoop, {kAlpha, our_x, our_y}));
  };
  const auto task = [&] { return job.Submit(Noop({InOut(our_y)})); };
  HETD_ASSIGN_OR_RETURN(const int64_t passes,
                        JudgeSubmissions(setup, job, absl::StrCat("AXPY of ", kTinyLoop), loop));
  HETD_RETURN_IF_ERROR(JudgeSubmissions(setup, job, "empty task", task).status());
  HETD_ASSIGN_OR_RETURN(const auto sum, our_y.Read<double>());
  return CheckAxpy("hetd's", x, y, passes, sum.data());
}

absl::Status Views(const Setup& setup, const Job& job) {
  Heading("A view of a settled buffer, opened and closed");
  const Dense values = Dense::Random(kSmallBuffer, 1, 1);
  HETD_ASSIGN_OR_RETURN(const Buffer buffer, Store(job, values));
  HETD_RETURN_IF_ERROR(ParallelFor(job, {VectorKernels(), "touch"}, kSmallBuffer, {buffer}));
  double first = values(0, 0) + 1;
  HETD_RETURN_IF_ERROR(JudgeAlone(setup, job, "Read", 1, [&]() -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const auto view, buffer.Read<double>());
    return Expect(view(0) == first, "a view shows a wrong value");
  }));
  HETD_RETURN_IF_ERROR(JudgeAlone(setup, job, "Write", 1, [&]() -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const auto view, buffer.Write<double>());
    ++view(0);
    ++first;
    return absl::OkStatus();
  }));
  HETD_ASSIGN_OR_RETURN(const double square,
                        ParallelReduce(job, {VectorKernels(), "dot"}, 1, {buffer, buffer}));
  return Expect(square == first * first, "a kernel does not see what the views wrote");
}

absl::Status Buffers(const Setup& setup, const Job& job) {
  Heading("A small buffer, created and freed");
  HETD_RETURN_IF_ERROR(JudgeAlone(setup, job, absl::StrCat(kSmallBuffer, " elements of f64"), 5,
                                  [&] { return job.CreateVector<double>(kSmallBuffer).status(); }));
  // A pool hands out memory again, and must have cleared it.
  for (int reuse = 0; reuse < 100; ++reuse) {
    HETD_ASSIGN_OR_RETURN(const Buffer buffer, job.CreateVector<double>(kSmallBuffer));
    HETD_ASSIGN_OR_RETURN(const auto view, buffer.Write<double>());
    HETD_RETURN_IF_ERROR(
        Expect(std::ranges::count(view.flat(), 0.0) == kSmallBuffer, "a new buffer is not zero"));
    std::ranges::fill(view.flat(), 1.0);
  }
  return absl::OkStatus();
}

absl::Status FromPython(const Setup& setup) {
  Heading("A blocking loop from Python, on buffers");
  const std::filesystem::path package = test::BuildDirectory() / "python";
  const test::Environment environment = {{"HETD_ADDRESS", setup.daemon->address()},
                                         {"PYTHONPATH", package}};
  const std::string interpreter = "/usr/bin/python3";
  if (test::RunProgram({interpreter, "-B", "-c", "import hetd"}, environment).exit_code != 0) {
    LeaveOut("hetd.parallel_for", "Python cannot import this build's package");
    return absl::OkStatus();
  }
  HETD_ASSIGN_OR_RETURN(const Timekeeper python,
                        Timekeeper::Start({interpreter, "-B", "-c", kPythonLoop}, environment));
  const auto turn = [&] { return python.Ask(absl::StrCat(kSmallBuffer, " ", kTurnSeconds)); };
  HETD_RETURN_IF_ERROR(turn().status());  // It compiles.
  HETD_ASSIGN_OR_RETURN(const Samples seconds, Sample(setup.RoundsOr(21), turn));
  Figure(absl::StrCat("hetd.parallel_for, AXPY, ", kSmallBuffer),
         scheduler::ShortTime(Median(seconds)));
  return absl::OkStatus();
}

}  // namespace

absl::Status Calls(const Setup& setup) {
  using Part = absl::Status (*)(const Setup&, const Job&);
  const bool sweeps = setup.Wants("axpy") || setup.Wants("dot");
  if (!sweeps && !setup.plot.empty())
    return absl::InvalidArgumentError("--plot needs axpy or dot among the --parts");
  const std::pair<bool, Part> parts[] = {{sweeps, SweepBlockingLoops},
                                         {setup.Wants("round-trip"), RoundTrip},
                                         {setup.Wants("submissions"), Submissions},
                                         {setup.Wants("views"), Views},
                                         {setup.Wants("buffers"), Buffers},
                                         {setup.Wants("cg"), CgFromBlockingLoops}};
  for (const auto& [is_wanted, part] : parts) {
    if (!is_wanted) continue;
    // A job for each, so that a part measures the same alone as after the others.
    HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({setup.daemon->address()}));
    HETD_RETURN_IF_ERROR(part(setup, job));
  }
  return setup.Wants("python") ? FromPython(setup) : absl::OkStatus();
}

}  // namespace hetd::bench
