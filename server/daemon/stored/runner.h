// Runs stored jobs: each user's in the order of their submission, a few at a time. One that meets a
// shortage gives back all that it has, waits until there is room, and is attempted again.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "server/daemon/stored/attempt.h"

namespace hetd::daemon {

// Thread-safe. It has a thread that starts runs and sweeps the store, and one for each run.
class Runner {
 public:
  explicit Runner(StoredJobHost host) : host_(std::move(host)) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() { Stop(); }

  void Start();
  // It starts no more, and asks the commands that can to write a checkpoint and end. A run that
  // fails from now on stays queued, as the daemon may be the cause.
  void Drain();
  // What is still running is killed, and stays queued.
  void Stop();
  bool HasAttempts();
  bool IsAnySuspending();

  // By its whole id. If it is refused, the job goes on. Otherwise it returns when the job has
  // stopped and its checkpoint is among its outputs, or after some seconds.
  absl::Status Cancel(uid_t user, const std::string& id, const absl::Status& cause);

  // For a person: why the user's next job does not start.
  std::string WhatQueueWaitsFor(uid_t user);
  // Calls `visit` for each job that has had its turn and has not ended. `describe` completes the
  // status of the job that its command has opened, or an empty one. Neither may call the runner.
  using Describe = absl::FunctionRef<void(v1::JobStatus&)>;
  void ForEachRun(absl::FunctionRef<void(const store::Record&, Describe describe)> visit);

 private:
  struct Run {
    const store::Record record;
    std::atomic<Attempt::StopRequest> stop_request = Attempt::StopRequest::kNone;
    std::atomic<bool> is_cancelled = false, wants_to_run_alone = false;
    // The runner's lock guards these.
    const Attempt* attempt = nullptr;
    std::string waits_for;
    double queued_seconds = 0;  // Until its latest attempt.
    bool is_over = false;
    std::jthread thread;
  };
  // What the next attempt waits for.
  struct Obstacle {
    std::string what;
    Needs needs;
    int64_t output_bytes = 0;
    double run_seconds = 0;
    double not_before = 0;
  };

  // With the lock held.
  void StartFor(uid_t user);
  void StartRun(store::Record record);
  Run* Find(const std::string& id);
  bool MayAttempt(const Run& run) const;

  void Dispatch();
  // Between the rounds of that.
  void Rest();
  void Carry(Run& run);
  // Null if the run is no longer wanted.
  std::shared_ptr<JobAccount> AwaitRoom(Run& run, const Obstacle& obstacle);
  bool HasRoom(const Run& run, const Obstacle& obstacle, JobAccount& account) const;
  // Nothing unless the attempt has failed for a shortage.
  static std::optional<Obstacle> ObstacleOf(const Attempt::Result& result, const Needs& needs,
                                            const Obstacle& last, double seconds);
  // Returns whether the store has it.
  bool Record(Run& run, v1::StoredJob outcome);
  // False if the run is no longer wanted.
  bool Pause(Run& run, const std::string& waits_for, double seconds);

  const StoredJobHost host_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Run> runs_;
  Attempt::StopRequest stop_request_ = Attempt::StopRequest::kNone;  // For all.
  std::thread thread_;
};

}  // namespace hetd::daemon
