// The cost of a task: empty ones with LU's dependencies, each added by the client.
#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "hetd/hetd.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/measure.h"
#include "tests/bench/starpu.h"

namespace hetd::bench {
namespace {

constexpr int64_t kGrid = 64;
constexpr int64_t kTenfoldGrid = 139;
constexpr int64_t kEdge = 8;

constexpr int64_t TasksOf(int64_t grid) { return grid * (grid + 1) * (2 * grid + 1) / 6; }

// From the first Add to the end of Wait.
absl::StatusOr<double> SecondsPerTask(const Job& job, const Buffer& matrix) {
  const TileGrid a = matrix.Tiles(kEdge);
  const int64_t n = a.rows();
  const Stopwatch watch;
  Graph lu;
  for (int64_t k = 0; k < n; ++k) {
    lu.Add(Noop({InOut(a(k, k))}));
    for (int64_t i = k + 1; i < n; ++i) {
      lu.Add(Noop({In(a(k, k)), InOut(a(k, i))}));
      lu.Add(Noop({In(a(k, k)), InOut(a(i, k))}));
    }
    for (int64_t i = k + 1; i < n; ++i) {
      for (int64_t j = k + 1; j < n; ++j) lu.Add(Noop({In(a(i, k)), In(a(k, j)), InOut(a(i, j))}));
    }
  }
  const Run run = job.Submit(lu);
  HETD_RETURN_IF_ERROR(run.Wait());
  const double seconds = watch.seconds();
  if (run.report().tasks != TasksOf(n)) return absl::InternalError("not every task ran");
  return seconds / static_cast<double>(TasksOf(n));
}

// How far the three processes' peaks of resident memory rise above where they stood, in a new job.
absl::StatusOr<double> BytesPerTask(const Setup& setup, int64_t grid) {
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({setup.daemon->address()}));
  HETD_ASSIGN_OR_RETURN(const Buffer matrix, job.CreateMatrix<double>(grid * kEdge, grid * kEdge));
  HETD_RETURN_IF_ERROR(matrix.Read<double>().status());
  malloc_trim(0);
  const auto processes = {getpid(), setup.daemon->pid(), job.executor_pid()};
  double rise = 0;
  for (const pid_t pid : processes) {
    std::ofstream(absl::StrCat("/proc/", pid, "/clear_refs")) << "5";  // Resets the peak.
    rise -= ProcessBytes(pid, "status", "VmHWM:");
  }
  HETD_RETURN_IF_ERROR(SecondsPerTask(job, matrix).status());
  for (const pid_t pid : processes) rise += ProcessBytes(pid, "status", "VmHWM:");
  return rise / static_cast<double>(TasksOf(grid));
}

std::string Microseconds(const Samples& seconds) {
  return absl::StrFormat("%.2f us a task", Median(seconds) * 1e6);
}

}  // namespace

absl::Status EmptyTasks(const Setup& setup, const Job& job) {
  HETD_ASSIGN_OR_RETURN(const Buffer matrix,
                        job.CreateMatrix<double>(kGrid * kEdge, kGrid * kEdge));
  HETD_RETURN_IF_ERROR(SecondsPerTask(job, matrix).status());
  Samples seconds(setup.RoundsOr(15));
  for (double& each : seconds) {
    HETD_ASSIGN_OR_RETURN(each, SecondsPerTask(job, matrix));
  }
  Figure(absl::StrCat(TasksOf(kGrid), " empty tasks with LU's dependencies"),
         Microseconds(seconds));
  return absl::OkStatus();
}

absl::Status Tasks(const Setup& setup) {
  Heading("Empty tasks with LU's dependencies");
  HETD_ASSIGN_OR_RETURN(const Job job, Job::Open({setup.daemon->address()}));
  HETD_ASSIGN_OR_RETURN(const Buffer small, job.CreateMatrix<double>(kGrid * kEdge, kGrid * kEdge));
  HETD_ASSIGN_OR_RETURN(const Buffer large,
                        job.CreateMatrix<double>(kTenfoldGrid * kEdge, kTenfoldGrid * kEdge));
  std::optional<StarPuRun> starpu;
  if (setup.starpu) {
    HETD_ASSIGN_OR_RETURN(starpu, BestStarPuOverhead(TasksOf(kGrid)));
    Figure("StarPU", starpu->ToString());
  }
  HETD_RETURN_IF_ERROR(SecondsPerTask(job, small).status());
  Samples few, many, starpus;
  for (int round = 0; round < setup.RoundsOr(15); ++round) {
    HETD_ASSIGN_OR_RETURN(few.emplace_back(), SecondsPerTask(job, small));
    if (starpu) {
      HETD_ASSIGN_OR_RETURN(starpus.emplace_back(), starpu->Seconds());
    }
    HETD_ASSIGN_OR_RETURN(many.emplace_back(), SecondsPerTask(job, large));
  }
  HETD_ASSIGN_OR_RETURN(const double few_bytes, BytesPerTask(setup, kGrid));
  HETD_ASSIGN_OR_RETURN(const double many_bytes, BytesPerTask(setup, kTenfoldGrid));

  Figure(absl::StrCat("hetd, ", TasksOf(kGrid), " tasks"),
         absl::StrFormat("%s, %.0f bytes a task", Microseconds(few), few_bytes));
  Figure(absl::StrCat("hetd, ", TasksOf(kTenfoldGrid), " tasks"),
         absl::StrFormat("%s, %.0f bytes a task", Microseconds(many), many_bytes));
  if (starpu) {
    Figure(absl::StrCat("StarPU, ", TasksOf(kGrid), " tasks"), Microseconds(starpus));
    Verdict("time per task over StarPU's", Ratios(few, starpus), Bound::kAtMost, 0.5);
  }
  constexpr double kLevel = 1.25;
  Verdict("time per task at ten times as many", Ratios(many, few), Bound::kAtMost, kLevel);
  Verdict("memory per task at ten times as many", {many_bytes / few_bytes}, Bound::kAtMost, kLevel);
  return absl::OkStatus();
}

}  // namespace hetd::bench
