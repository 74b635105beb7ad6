// The Team that a task is given: the workers of its device.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "scheduler/graph/task.h"
#include "scheduler/operation/team.h"
#include "scheduler/workers/worker_pool.h"

namespace hetd::scheduler {

// Any thread that runs one of the task's chunks may call it.
class WorkerTeam final : public Team {
 public:
  // For a task that has been timed before.
  struct Foresight {
    double seconds;  // On one core.
    int spared;      // A worker that a short loop should not wake, or kNoWorker.
  };

  // `worker` runs the task. It is kNoWorker for a tiny task on the thread that submitted it, which
  // then runs its loops alone.
  WorkerTeam(WorkerPool& pool, int worker, const Task& task,
             std::optional<Foresight> foresight = std::nullopt)
      : pool_(pool), worker_(worker), task_(task), foresight_(foresight) {}

  absl::Status Share(int64_t chunks, Body body) override;
  absl::Status Recruit(int64_t chunks, Body body) override;
  bool MayContinue() const override;
  int size() const override { return pool_.tree().WorkersOf(task_.device).size(); }
  const Lease* lease() const override { return pool_.lease(); }

  // The time that other workers have given to Recruit.
  double recruited_seconds() const { return recruited_seconds_.load(std::memory_order_relaxed); }
  // How much longer its loops would have taken on one core, if there is foresight.
  double seconds_saved() const { return seconds_saved_.load(std::memory_order_relaxed); }

 private:
  absl::Status ShareForeseen(int64_t chunks, Body body);
  absl::InlinedVector<PageHomes::Range, 16> PartsByNode(int64_t chunks) const;
  absl::InlinedVector<PageHomes::Range, 16> PartsByWorker(int64_t chunks, int spared,
                                                          int64_t lost) const;
  bool IsAlone() const { return worker_ == kNoWorker || pool_.CurrentWorker() == kNoWorker; }
  absl::Status OutcomeOf(const SharedLoop& loop) const;

  WorkerPool& pool_;
  const int worker_;
  const Task& task_;
  const std::optional<Foresight> foresight_;
  std::atomic<double> seconds_saved_ = 0;
  std::atomic<double> recruited_seconds_ = 0;
};

}  // namespace hetd::scheduler
