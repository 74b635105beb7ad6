// hetd-bench-starpu-trips: one empty task after another, there and back, as a Timekeeper.
//
// It measures what StarPU's example sync_tasks_overhead does: the submission of synchronous tasks
// without data, which were made before the clock started.
#include <starpu.h>

#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "base/status_macros.h"
#include "tests/bench/short_turns.h"
#include "tests/bench/timekeeper.h"

namespace hetd::bench {
namespace {

constexpr int kWarmUpTasks = 250;
constexpr int kTimedTasks = 1000;

// Only one task runs at a time.
void Count(void** /*buffers*/, void* counter) { ++*static_cast<int*>(counter); }

absl::StatusOr<double> TimeTrips(starpu_codelet& codelet, int count) {
  int ran = 0;
  std::vector<starpu_task> tasks(count);
  for (starpu_task& task : tasks) {
    starpu_task_init(&task);
    task.cl = &codelet;
    task.cl_arg = &ran;
    task.synchronous = 1;
  }
  bool was_refused = false;
  const Stopwatch watch;
  for (starpu_task& task : tasks) was_refused |= starpu_task_submit(&task) != 0;
  const double seconds = watch.seconds();
  starpu_task_wait_for_all();
  for (starpu_task& task : tasks) starpu_task_clean(&task);
  if (was_refused || ran != count) return absl::InternalError("not every task ran");
  return seconds / count;
}

// StarPU is paused between turns, so that its workers do not spin.
absl::Status Serve() {
  if (starpu_init(nullptr) != 0) return absl::InternalError("StarPU did not start");
  starpu_pause();
  starpu_codelet codelet;
  starpu_codelet_init(&codelet);
  codelet.cpu_funcs[0] = Count;
  return AnswerRequests([&](const std::string& /*request*/) -> absl::StatusOr<double> {
    starpu_resume();
    HETD_RETURN_IF_ERROR(TimeTrips(codelet, kWarmUpTasks).status());
    HETD_ASSIGN_OR_RETURN(const double seconds, TimeTrips(codelet, kTimedTasks));
    starpu_pause();
    HETD_RETURN_IF_ERROR(AwaitSleep());
    return seconds;
  });
}

}  // namespace
}  // namespace hetd::bench

int main() {
  const absl::Status status = hetd::bench::Serve();
  std::cerr << "hetd-bench-starpu-trips: " << status.message() << '\n';
  return 1;
}
