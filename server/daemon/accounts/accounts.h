// Each user's quotas, and how much of them is in use.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/accounts/retained_memory.h"
#include "server/daemon/config/quotas.h"
#include "server/limits/budget.h"
#include "server/limits/node_limits.h"
#include "server/limits/pacer.h"

namespace hetd::daemon {

using limits::Budget;

// For a quota of which the user has all. It is a shortage, unless the quota is 0.
absl::Status LimitReached(const char* key, int64_t value);

// What all users draw on.
struct NodeResources {
  struct Sizes {
    int64_t memory_bytes;
    int64_t descriptors = Budget::kNoLimit;
    double reserve = 0;  // As limits::RoomFor takes it.
    int cores = 1;
  };
  explicit NodeResources(const Sizes& sizes);

  const limits::NodeLimits node;
  const double reserve;
  const int cores;
  Budget memory, descriptors, threads;
  RetainedMemory retained;
};

// Thread-safe. Every refusal is ResourceExhausted, and names the limit. Times are in seconds.
class Account {
 public:
  struct CloseJob {
    void operator()(Account* account) const { --account->jobs_; }
  };
  // Counts against `jobs` until it is destroyed.
  using JobPermit = std::unique_ptr<Account, CloseJob>;

  // What the user has besides what the budgets count, as it was last measured.
  struct Measured {
    int64_t disk_bytes() const {
      return stored_bytes + output_bytes + temporary_bytes + cache_bytes;
    }

    std::atomic<int64_t> uncharged_memory = 0;  // Of processes, within their jobs' allowances.
    std::atomic<int64_t> pooled_memory = 0;  // The part of that which the user's jobs compete for.
    std::atomic<int64_t> stored_bytes = 0, output_bytes = 0, temporary_bytes = 0, cache_bytes = 0;
    std::atomic<bool> is_cache_stale = false;  // A job with code of its own has run since.
  };

  Account(uid_t user, const Quotas& quotas, NodeResources& resources);

  uid_t user() const { return user_; }
  const std::string& name() const { return name_; }
  Quotas quotas() const;
  void set_quotas(const Quotas& quotas);
  NodeResources& resources() const { return resources_; }
  Budget& memory() { return memory_; }
  Budget& descriptors() { return descriptors_; }
  Budget& threads() { return threads_; }
  // For the daemon's threads that carry the user's requests and answers, on a contended node.
  limits::Pacer& pacer() { return pacer_; }
  Measured& measured() { return measured_; }
  int64_t jobs() const { return jobs_.load(); }

  // Whether Linux has so much more for this user now. Taking more than it has would call in its OOM
  // killer, and not fail.
  absl::Status CheckFreeMemory(int64_t bytes) const;
  // What the user may add to the disk that holds `path`. `unmeasured` is theirs too.
  int64_t DiskRoom(const std::filesystem::path& path, int64_t unmeasured = 0) const;

  // How many of the user's jobs have ended in each state.
  void CountEnd(const std::string& state);
  std::map<std::string, int64_t> ends() const;

  absl::StatusOr<JobPermit> OpenJob();
  // Up to ten seconds' worth may come at once.
  absl::Status CountRequest(double now);
  // Adds to the time that its jobs have been busy, which drains away at the daily quota a day.
  // Fails once that is used up.
  absl::Status CountRunTime(double seconds, double now);
  double RunTimeLeft(double now);

 private:
  // What has been used, less what has drained away.
  struct Bucket {
    void Drain(double rate, double now);

    double level = 0;
    double time = 0;
  };

  const uid_t user_;
  const std::string name_;
  NodeResources& resources_;
  Budget memory_, descriptors_, threads_;
  limits::Pacer pacer_;
  Measured measured_;
  std::atomic<int64_t> jobs_ = 0;

  mutable std::mutex mutex_;
  Quotas quotas_;
  Bucket requests_;
  Bucket run_time_;
  std::map<std::string, int64_t> ends_ = {{"done", 0}, {"failed", 0}, {"cancelled", 0}};
};

// Thread-safe. An account lasts as long as this does.
class Accounts {
 public:
  // Users whom the rules name have their accounts from the start.
  Accounts(Rules rules, const NodeResources::Sizes& sizes);
  Accounts(const Accounts&) = delete;
  Accounts& operator=(const Accounts&) = delete;
  ~Accounts() { resources_.retained.Clear(); }

  Account& Of(uid_t user);
  std::vector<Account*> All();
  bool IsAdministrator(uid_t user);
  void Apply(Rules rules);

  NodeResources& resources() { return resources_; }

 private:
  NodeResources resources_;
  std::mutex mutex_;
  Rules rules_;
  std::map<uid_t, Account> accounts_;
};

}  // namespace hetd::daemon
