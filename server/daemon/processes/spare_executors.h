// Executors that have been started ahead of their jobs: one for each recent user.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/status/statusor.h"
#include "server/daemon/processes/executor_process.h"

namespace hetd::daemon {

// Thread-safe. An executor serves one job and is never used again, so none inherits another's
// state.
class SpareExecutors {
 public:
  using Started = absl::StatusOr<std::unique_ptr<ExecutorProcess>>;

  // It keeps at most `most`.
  SpareExecutors(int most, std::function<Started(uid_t)> start);
  SpareExecutors(const SpareExecutors&) = delete;
  SpareExecutors& operator=(const SpareExecutors&) = delete;
  ~SpareExecutors();

  // The user's spare, or else a new one. The next is started a little later, so that it does not
  // compete with a short job.
  Started Take(uid_t user);
  // One of the user's jobs has ended, so there is no need to wait.
  void Hasten(uid_t user);

 private:
  using Clock = std::chrono::steady_clock;
  struct Place {
    std::unique_ptr<ExecutorProcess> spare;
    Clock::time_point due;  // To be filled, or to be given up.
    bool is_starting = false;
  };

  void Run();

  const size_t most_;
  const std::function<Started(uid_t)> start_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<uid_t, Place> places_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace hetd::daemon
