#include "scheduler/worker_team.h"

#include "scheduler/run.h"

namespace hetd::scheduler {

absl::Status WorkerTeam::Share(int64_t chunks, Body body) {
  if (worker_ == kNoWorker) {
    body(0, chunks);
  } else if (!pool_.Share(worker_, chunks, body, task_.run->cancelled)) {
    return task_.run->cancellation->status;
  }
  return absl::OkStatus();
}

absl::Status WorkerTeam::Recruit(int64_t chunks, Body body) {
  for (int64_t chunk = 0; chunk < chunks; ++chunk) body(chunk, chunk + 1);
  return absl::OkStatus();
}

}  // namespace hetd::scheduler
