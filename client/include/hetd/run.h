// One submission of a graph.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hetd/task.h"

namespace hetd {
namespace internal {
struct RunState;
}

struct RunOptions {
  // Device or back-end names, such as "cpu" or "opencl0". Empty allows all.
  std::vector<std::string> on;
  // Numbers for the graph's parameters.
  std::map<std::string, Scalar> parameters;
  // Fills RunReport::dot.
  bool record_dot = false;
  // After this long the run ends as Cancelled. A task cannot be stopped, so if the job's own code
  // is still running a second later, the job ends.
  absl::Duration timeout = absl::InfiniteDuration();
  // How tasks are given to devices: see docs/scheduling.md. Empty takes ConnectOptions::policy.
  std::string policy{};
  // Fills RunReport::explanation.
  bool explain = false;
  // A call that makes runs and waits for them, such as a solve, asks this about ten times a second.
  // Once it returns true, the call cancels its run and fails as Cancelled.
  std::function<bool()> is_cancelled{};
};

// Seconds are those of the whole device: one of two cores that computes for a second counts half.
struct DeviceUse {
  double busy_seconds = 0;
  double transfer_seconds = 0;  // In which it waited for copies, and computed nothing.
};

// The task that a failure began with, which may belong to an earlier run.
struct FailedTask {
  int64_t task = 0;  // Counted from 0 in its run's program order, after expansion.
  std::string kernel;
  std::string device;
};

struct RunReport {
  int64_t tasks = 0;          // Those that ran.
  int64_t tasks_skipped = 0;  // For a failure before them, or a cancellation.
  std::map<std::string, int64_t> tasks_by_device;
  std::map<std::string, int64_t> tasks_by_kernel;
  int64_t bytes_copied = 0;  // Between memory spaces.
  // Floating-point operations: done, and expected in all if every loop runs to its limit.
  double flops_done = 0;
  double flops_expected = 0;
  // What Graph::AddResult and ParallelReduce named: reals and integers apart, so that neither is
  // rounded.
  std::map<std::string, double> results;
  std::map<std::string, int64_t> integer_results;
  std::optional<FailedTask> cause;
  std::string dot;  // The tasks and their dependencies, for Graphviz.
  // The rest is set only at the end.
  double seconds = 0;  // In the executor.
  std::map<std::string, DeviceUse> use{};
  std::vector<std::string> explanation{};  // The scheduler's choices, for a person.
  std::vector<std::string> warnings{};
};

// A shared, thread-safe handle. Dropping it does not stop the run.
class Run {
 public:
  // How the run ended: OK, why it was refused, its first failure, or Cancelled. After `timeout` it
  // returns DeadlineExceeded, and the run goes on.
  absl::Status Wait(absl::Duration timeout = absl::InfiniteDuration()) const;
  absl::Status WaitUntil(absl::Time deadline) const;

  // Whether Wait would return the run's end at once.
  bool done() const;

  // Tasks that have not started never will. What the run would still have written counts as failed
  // until it is overwritten.
  void Cancel() const;

  // The figures so far, from the executor.
  absl::StatusOr<RunReport> Progress() const;

  // The final figures. Empty until Wait or done() has seen the end.
  RunReport report() const;
  // One of its results, a real or an integer, at far less cost than the whole report.
  std::optional<Scalar> result(std::string_view name) const;

 private:
  friend class Job;
  explicit Run(std::shared_ptr<internal::RunState> state);

  std::shared_ptr<internal::RunState> state_;
};

}  // namespace hetd
