// What a daemon and its executors use while their jobs do nothing.
#include <thread>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "hetd/hetd.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/measure.h"

namespace hetd::bench {

absl::Status Idle(const Setup& setup) {
  constexpr int kJobs = 16;
  constexpr std::chrono::seconds kSpan(10);
  Heading(absl::StrFormat("The daemon and %d executors, idle for %d s after a run each", kJobs,
                          kSpan.count()));
  std::vector<Job> jobs;
  std::vector<Buffer> buffers;
  std::vector<pid_t> processes = {setup.daemon->pid()};
  for (int i = 0; i < kJobs; ++i) {
    HETD_ASSIGN_OR_RETURN(Job job, Job::Open({setup.daemon->address()}));
    HETD_ASSIGN_OR_RETURN(const Buffer x, job.CreateVector<double>(1 << 19));
    HETD_RETURN_IF_ERROR(job.Submit(Fill(x, 1)).Wait());
    buffers.push_back(x);
    processes.push_back(job.executor_pid());
    jobs.push_back(std::move(job));
  }
  double used = 0;
  for (const pid_t pid : processes) used -= CpuSeconds(pid);
  const Stopwatch watch;
  std::this_thread::sleep_for(kSpan);
  for (const pid_t pid : processes) used += CpuSeconds(pid);
  Verdict("percent of a core", {100 * used / watch.seconds()}, Bound::kAtMost, 1);
  return absl::OkStatus();
}

}  // namespace hetd::bench
