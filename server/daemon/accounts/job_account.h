// One job's part of its user's account. A stored job's command and its executor share one.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "hetd/v1/hetd.pb.h"
#include "server/daemon/accounts/accounts.h"
#include "server/limits/processes.h"

namespace hetd::daemon {

// What a job is known to need, from the refusals that it has met.
struct Needs {
  int64_t memory_bytes = 0;
  int64_t descriptors = 0;
  int64_t temporary_bytes = 0;
  bool must_run_alone = false;  // No other stored job of its user's may run beside it.
};

// Thread-safe.
class JobAccount {
 public:
  explicit JobAccount(Account& account);
  JobAccount(const JobAccount&) = delete;
  JobAccount& operator=(const JobAccount&) = delete;
  ~JobAccount();

  Account& user() const { return account_; }
  Budget& memory() { return memory_; }
  Budget& descriptors() { return descriptors_; }
  Budget& threads() { return threads_; }

  // For buffers. Unlike the budget alone, it knows of reloaded quotas and of the node's free
  // memory.
  absl::Status CheckPossible(double bytes);
  absl::StatusOr<Budget::Charge> TakeMemory(int64_t bytes);
  absl::StatusOr<Budget::Charge> TakeDescriptors(int64_t count);
  // Sets aside what an earlier attempt has lacked, or says why there is no room for that yet.
  absl::Status Deposit(const Needs& needs);

  // For a request that was refused, or for the job's end. Only ResourceExhausted is kept.
  void NoteRefusal(const absl::Status& refusal);
  absl::Status last_refusal() const;
  void NoteNeeds(const Needs& more);
  Needs needs() const;

  // The size of the job's segments. Its processes may have as much mapped as it ever was.
  void NoteSegments(int64_t bytes);
  int64_t max_mapped() const { return max_mapped_.load(); }
  // What has been measured: of its processes, and of a stored job's outputs.
  void NoteUse(const limits::ProcessUse& use, int64_t charged_bytes);
  void NoteOutputs(int64_t bytes);
  // While its processes are stopped for a shortage, that shortage; and else OK.
  void NotePause(const absl::Status& cause);
  // Of a process that has ended.
  void AddCpuSeconds(double seconds) { cpu_seconds_ += seconds; }
  double cpu_seconds() const { return cpu_seconds_.load(); }
  // Fills in its memory, files, processes and threads, and what it is stopped for.
  void Describe(v1::JobStatus& status) const;

 private:
  Account& account_;
  Budget memory_, descriptors_, threads_;
  std::atomic<int64_t> max_mapped_ = 0;
  std::atomic<double> cpu_seconds_ = 0;

  mutable std::mutex mutex_;
  absl::Status refusal_, pause_;
  Needs needs_;
  limits::ProcessUse use_;
  int64_t charged_bytes_ = 0;  // The part of `use_` that is in `memory_`.
  int64_t output_bytes_ = 0;
};

// The stored job whose command is at the other end of a connection.
struct StoredJobRef {
  std::string id;
  std::shared_ptr<JobAccount> account;
};

}  // namespace hetd::daemon
