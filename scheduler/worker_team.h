// The Team that a task is given: the workers of its device.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "scheduler/task.h"
#include "scheduler/team.h"
#include "scheduler/worker_pool.h"

namespace hetd::scheduler {

class WorkerTeam final : public Team {
 public:
  // `worker` runs the task. It is kNoWorker for a tiny task on the thread that submitted it.
  WorkerTeam(WorkerPool& pool, int worker, const Task& task)
      : pool_(pool), worker_(worker), task_(task) {}

  absl::Status Share(int64_t chunks, Body body) override;
  absl::Status Recruit(int64_t chunks, Body body) override;
  bool IsLeased() const override { return true; }
  int size() const override { return 1; }

 private:
  WorkerPool& pool_;
  const int worker_;
  const Task& task_;
};

}  // namespace hetd::scheduler
