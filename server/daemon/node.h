// What the daemon owns: the devices as a probe found them, the memory, and the jobs.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "hetd/v1/hetd.pb.h"
#include "server/daemon/accounts.h"
#include "server/daemon/arbiter.h"
#include "server/daemon/config.h"
#include "server/daemon/device_guard.h"
#include "server/daemon/gpu_watch.h"
#include "server/daemon/job.h"
#include "server/daemon/name_table.h"
#include "server/daemon/spares.h"
#include "server/store/store.h"

namespace hetd::daemon {

// Thread-safe.
class Node {
 public:
  using Clock = std::chrono::steady_clock;

  // Learns the devices from an executor: the daemon loads no driver. Having none is an error.
  static absl::StatusOr<std::unique_ptr<Node>> Create(const Config& config);

  const v1::Inventory& inventory() const { return inventory_; }
  // As DiagnoseDevices. Callers take turns. Probes are charged to nobody, so only an administrator
  // is sure of a new one.
  absl::StatusOr<v1::Inventory> Diagnose(uid_t user);

  // A stored job's command opens its job under the same `id`. Otherwise that is empty.
  absl::StatusOr<v1::OpenJobResponse> OpenJob(uid_t user, const v1::OpenJobRequest& request,
                                              std::string id);
  // Whether the user may bring code, or have files read by a process of the daemon's.
  absl::Status MayLoad(uid_t user) const;

  // The job does not expire while the pointer is held. Another user's job is not found, and one
  // that ended lately gives its cause.
  absl::StatusOr<std::shared_ptr<Job>> Use(uid_t user, const std::string& id);

  // These answer as hetd.v1's calls do: node_status.cc.
  absl::StatusOr<v1::NodeStatus> GetStatus(uid_t user, const std::string& job);
  absl::StatusOr<v1::JobStatus> CancelJob(uid_t user, const std::string& job);
  absl::StatusOr<v1::NodeStatus> SetDrained(uid_t user, const v1::SetDrainedRequest& request);

  Accounts& accounts() { return accounts_; }
  Arbiter& arbiter() { return arbiter_; }
  NameTable& names() { return names_; }
  absl::StatusOr<store::Store*> store() const;
  // How many jobs have ended, by user and state.
  std::map<std::pair<std::string, std::string>, int64_t> Endings();
  // Reads the weights and quotas again. After a mistake the old ones stay.
  void Reload();

  // Ends expired jobs and names, and forgets finished jobs. It is due again at the time returned,
  // and whenever changes() is readable.
  Clock::time_point Sweep();
  int changes() const { return changes_.get(); }
  void NoteChange() const;

  bool HasJobs();
  bool IsBusy() { return arbiter_.AnyBusy(); }
  void RefuseNewJobs();
  void EndAllJobs(const absl::Status& cause);

 private:
  struct Entry {
    uid_t user;
    std::shared_ptr<Job> job;
    std::chrono::seconds expiry;
    v1::JobStatus label;  // What never changes.
    Clock::time_point opened = Clock::now();
    int holders = 0;
    Clock::time_point last_held = Clock::now();
    uint64_t lost_devices = 0;  // Those that the guard has been told of.
    std::optional<Clock::time_point> ending_since;
  };
  struct Ended {
    uid_t user;
    absl::Status cause;
    v1::JobStatus status;
  };

  Node(Config config, v1::Inventory inventory, Descriptor changes);
  uint64_t FailingDevices();
  void HoldAbsentDevices(const v1::Inventory& of_executor);
  static v1::JobStatus Describe(const Entry& entry);
  // The jobs that `user` may see and whose ids start with `prefix`: all, and those not stored.
  absl::StatusOr<std::vector<v1::JobStatus>> Visible(uid_t user, const std::string& prefix);
  std::vector<v1::JobStatus> VisibleLive(uid_t user, const std::string& prefix);
  void LetGo(const std::string& id);
  void NoteLosses(Entry& entry);
  void Remember(const Entry& entry);

  const Config config_;
  const v1::Inventory inventory_;
  const Descriptor changes_;
  Accounts accounts_;
  NameTable names_;
  std::unique_ptr<store::Store> store_;  // Null for a daemon that exits when idle.
  Arbiter arbiter_;
  PageSupplier pages_;
  std::atomic<uint64_t> last_buffer_id_ = 0;

  std::mutex diagnosis_mutex_;
  absl::StatusOr<v1::Inventory> diagnosis_;
  Clock::time_point diagnosis_expiry_;

  std::mutex mutex_;
  bool refusing_ = false;
  int starting_ = 0;
  std::deque<Ended> ended_;
  std::map<std::pair<std::string, std::string>, int64_t> endings_;
  Spares spares_;
  DeviceGuard guard_;
  std::optional<GpuWatch> gpu_watch_;
  std::map<std::string, Entry> jobs_;
};

}  // namespace hetd::daemon
