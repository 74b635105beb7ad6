// Holds runs to their timeouts.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "scheduler/runtime/runtime.h"
#include "server/executor/outbox.h"
#include "server/executor/user_code_tracker.h"

namespace hetd::executor {

// Thread-safe, and as long-lived as the process. It cancels a run at its deadline. Nothing can stop
// a task, so if the job's own code is still running after a grace period, it ends the job.
class Watchdog {
 public:
  Watchdog(scheduler::Runtime& runtime, UserCodeTracker& user_code, Outbox& outbox)
      : runtime_(runtime), user_code_(user_code), outbox_(outbox) {}

  void Watch(scheduler::RunId run, double seconds);
  void Forget(scheduler::RunId run);

 private:
  using Clock = std::chrono::steady_clock;
  struct Alarm {
    Clock::time_point time;
    double seconds;
    bool has_cancelled = false;
  };

  [[noreturn]] void Patrol();
  void Sound(scheduler::RunId run, const Alarm& alarm);

  scheduler::Runtime& runtime_;
  UserCodeTracker& user_code_;
  Outbox& outbox_;

  std::once_flag started_;  // Most jobs never need the thread.
  std::mutex mutex_;
  std::condition_variable sooner_;
  Clock::time_point wakes_at_ = Clock::time_point::max();
  absl::flat_hash_map<scheduler::RunId, Alarm> alarms_;
};

}  // namespace hetd::executor
