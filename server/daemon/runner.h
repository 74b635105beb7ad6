// Runs stored jobs: each user's in the order of their submission, a few at a time.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <list>
#include <set>
#include <string>
#include <thread>

#include "server/daemon/accounts.h"
#include "server/daemon/stored_run.h"

namespace hetd::daemon {

// It has a thread that starts runs and sweeps the store, and one for each run.
class Runner {
 public:
  // `serve` is called from any of those.
  Runner(store::Store& store, Accounts& accounts, std::filesystem::path programs,
         std::function<void(StagedClient)> serve);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  // What is still running is killed, and stays queued.
  ~Runner();

  // It starts no more. A run that fails from now on stays queued, as the daemon may be the cause.
  void Drain() { is_draining_ = true; }
  bool HasRuns() const { return running_ > 0; }

 private:
  struct Run {
    uid_t user;
    std::string id;
    std::atomic<bool> has_company = false;  // Another of its user's has run beside it.
    std::atomic<bool> was_crowded_out = false;
    std::atomic<bool> is_over = false;
    std::jthread thread;
  };

  void Dispatch();
  void StartFor(uid_t user);
  void Carry(Run& run);
  void Record(const Run& run, v1::StoredJob outcome);

  store::Store& store_;
  Accounts& accounts_;
  const std::filesystem::path programs_;
  const std::function<void(StagedClient)> serve_;
  std::atomic<bool> is_draining_ = false, is_stopping_ = false;
  std::atomic<int> running_ = 0;

  // Only for the dispatching thread.
  std::list<Run> runs_;
  std::set<std::string> loners_;  // Refused for a limit in company, and so to be tried alone.
  std::thread thread_;
};

}  // namespace hetd::daemon
