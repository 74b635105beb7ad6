// What the daemon owns: the devices as a probe found them, the memory, and the jobs.
#pragma once

#include <sys/types.h>

#include <atomic>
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
#include "server/daemon/accounts/accounts.h"
#include "server/daemon/accounts/connections.h"
#include "server/daemon/arbiter/arbiter.h"
#include "server/daemon/config/config.h"
#include "server/daemon/devices/device_guard.h"
#include "server/daemon/devices/gpu_watch.h"
#include "server/daemon/jobs/job.h"
#include "server/daemon/jobs/name_table.h"
#include "server/daemon/processes/launcher.h"
#include "server/daemon/processes/monitor.h"
#include "server/daemon/processes/spare_executors.h"
#include "server/daemon/stored/runner.h"
#include "server/store/store.h"

namespace hetd::daemon {

// Thread-safe. Times are as SteadySeconds gives them.
class Node {
 public:
  // Learns the devices from an executor: the daemon loads no driver. Having none is an error.
  static absl::StatusOr<std::unique_ptr<Node>> Create(const Config& config);

  const Config& config() const { return launcher_->config(); }
  const v1::Inventory& inventory() const { return inventory_; }
  // As DiagnoseDevices. Callers take turns. Probes are charged to nobody, so only an administrator
  // is sure of a new one.
  absl::StatusOr<v1::Inventory> Diagnose(uid_t user);

  // The job of a stored job's command is shown as a part of that.
  absl::StatusOr<v1::OpenJobResponse> OpenJob(uid_t user, const v1::OpenJobRequest& request,
                                              std::optional<StoredJobRef> stored);
  // Whether the user may bring code, or have files read by a process of the daemon's.
  absl::Status MayLoad(uid_t user) const;

  // The job does not expire while the pointer is held. Another user's job is not found, and one
  // that ended lately gives its cause.
  absl::StatusOr<std::shared_ptr<Job>> Use(uid_t user, const std::string& id);

  // These answer as hetd.v1's calls do: node_status.cc.
  absl::StatusOr<v1::NodeStatus> GetStatus(uid_t user, const v1::GetStatusRequest& request);
  absl::StatusOr<v1::JobStatus> CancelJob(uid_t user, const std::string& job);
  absl::StatusOr<v1::NodeStatus> SetDrained(uid_t user, const v1::SetDrainedRequest& request);

  Accounts& accounts() { return accounts_; }
  Arbiter& arbiter() { return arbiter_; }
  NameTable& names() { return names_; }
  Connections& connections() { return connections_; }
  absl::StatusOr<store::Store*> store() const;
  Runner* runner() { return runner_.get(); }  // Null if it has no store.
  // The connections of the commands that have started since the last call.
  std::vector<StagedClient> TakeStagedClients();
  // Each user's stored jobs that have not ended and are not running, and those of them that a
  // shortage holds up.
  struct Queue {
    int64_t queued = 0, delayed = 0;
  };
  std::map<uid_t, Queue> Queues();
  // Reads the weights and quotas again. After a mistake the old ones stay.
  void Reload();

  // Ends expired jobs and names, and forgets finished jobs. It is due again at the time returned,
  // and whenever changes() is readable.
  double Sweep();
  int changes() const { return changes_.get(); }
  void TakeChanges() const;
  void NoteChange() const;

  bool HasJobs();
  bool IsBusy() { return arbiter_.AnyBusy(); }
  void RefuseNewJobs();
  void EndAllJobs(const absl::Status& cause);

 private:
  class Listing;
  struct Entry {
    uid_t user;
    bool is_stored;
    std::shared_ptr<Job> job;
    double expiry_seconds;
    v1::JobStatus label;  // What never changes.
    double opened = SteadySeconds();
    int holders = 0;
    double last_held = SteadySeconds();
    uint64_t lost_devices = 0;  // Those that the guard has been told of.
    std::optional<double> ending_since;
  };
  struct Ended {
    std::string handle;
    uid_t user;
    bool is_stored;
    double opened;
    absl::Status cause;
    v1::JobStatus status;
  };

  Node(std::unique_ptr<Launcher> launcher, v1::Inventory inventory, Descriptor changes,
       int64_t max_descriptors);
  absl::Status OpenStore();
  uint64_t FailingDevices();
  void HoldAbsentDevices(const v1::Inventory& of_executor);
  absl::StatusOr<std::shared_ptr<Job>> StartJob(std::shared_ptr<JobAccount> account,
                                                v1::JobClass job_class, bool has_lane);
  static v1::JobStatus Describe(const Entry& entry);
  // Whose jobs the user may see: nothing for everyone's.
  std::optional<uid_t> ScopeOf(uid_t user);
  void LetGo(const std::string& id);
  void NoteLosses(Entry& entry);
  void Remember(const std::string& handle, const Entry& entry);

  const std::unique_ptr<Launcher> launcher_;
  const v1::Inventory inventory_;
  const Descriptor changes_;
  Accounts accounts_;
  Connections connections_;
  NameTable names_;
  std::unique_ptr<store::Store> store_;  // Null for a daemon that exits when idle.
  Arbiter arbiter_;
  Monitor monitor_;
  PageSupplier pages_;
  std::atomic<uint64_t> last_buffer_id_ = 0;

  std::mutex diagnosis_mutex_;
  absl::StatusOr<v1::Inventory> diagnosis_;
  double diagnosis_expiry_ = 0;

  std::mutex mutex_;
  bool refusing_ = false;
  int starting_ = 0;
  std::deque<Ended> ended_;
  std::vector<StagedClient> staged_;
  SpareExecutors spares_;
  DeviceGuard guard_;
  std::optional<GpuWatch> gpu_watch_;
  std::map<std::string, Entry> jobs_;  // By the id that its client has.
  std::unique_ptr<Runner> runner_;
};

}  // namespace hetd::daemon
