// Each user's quotas, and how much of them is in use.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/memory_budget.h"
#include "server/daemon/quotas.h"

namespace hetd::daemon {

// Thread-safe. Every refusal is ResourceExhausted, and names the limit. Times are in seconds.
class Account {
 public:
  struct CloseJob {
    void operator()(Account* account) const { --account->jobs_; }
  };
  // Counts against `jobs` until it is destroyed.
  using JobPermit = std::unique_ptr<Account, CloseJob>;

  Account(uid_t user, const Quotas& quotas, MemoryBudget& node);

  uid_t user() const { return user_; }
  const std::string& name() const { return name_; }
  Quotas quotas() const;
  void set_quotas(const Quotas& quotas);
  MemoryBudget& memory() { return memory_; }
  int64_t jobs() const { return jobs_.load(); }

  absl::StatusOr<JobPermit> OpenJob();
  // Up to ten seconds' worth may come at once.
  absl::Status CountRequest(double now);
  // Adds to the time that its jobs have been busy, which drains away at the daily quota a day.
  // Fails once that is used up.
  absl::Status CountRunTime(double seconds, double now);

 private:
  // What has been used, less what has drained away.
  struct Bucket {
    void Drain(double rate, double now);

    double level = 0;
    double time = 0;
  };

  const uid_t user_;
  const std::string name_;
  MemoryBudget memory_;
  std::atomic<int64_t> jobs_ = 0;

  mutable std::mutex mutex_;
  Quotas quotas_;
  Bucket requests_;
  Bucket run_time_;
};

// Thread-safe. An account lasts as long as this does.
class Accounts {
 public:
  Accounts(Rules rules, uint64_t memory_limit)
      : memory_("the daemon's memory limit", memory_limit), rules_(std::move(rules)) {}

  Account& Of(uid_t user);
  std::vector<Account*> All();
  bool IsAdministrator(uid_t user);
  void Apply(Rules rules);

  const MemoryBudget& memory() const { return memory_; }

 private:
  MemoryBudget memory_;
  std::mutex mutex_;
  Rules rules_;
  std::map<uid_t, Account> accounts_;
};

}  // namespace hetd::daemon
