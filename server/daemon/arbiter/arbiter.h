// Grants leases: the cores and each accelerator in weighted fair shares. It holds jobs to those,
// and to their limits on time and device memory. docs/sharing.md has the rules.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "hetd/v1/hetd.pb.h"
#include "scheduler/placement/fair_share.h"
#include "server/daemon/arbiter/core_map.h"
#include "server/daemon/arbiter/tenant.h"

namespace hetd::daemon {

// Thread-safe. It acts when a job begins or ends its work, and at every Tick.
class Arbiter {
 public:
  // One job's place. The arbiter must outlive it.
  class Ticket {
   public:
    Ticket(Arbiter& arbiter, std::shared_ptr<Tenant> tenant)
        : arbiter_(arbiter), tenant_(std::move(tenant)) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket() { Leave(); }

    void Attach(JobControl control);
    // Before a Submit goes to the executor, so that the lease is there when it arrives.
    void NoteSubmission();
    // Charges it for its children's work or the daemon's, as if its own process had done that.
    void Bill(double cpu_seconds);
    // Whether other jobs have lowered its limits on queued tasks or on device memory, or hold
    // memory that a driver has refused it.
    bool IsLimitedByOtherJobs() const;
    // Whether another job says that it is about to release memory.
    bool HasOtherJobAPool() const;
    // After anything comes back: the job may have become idle.
    void Review();
    // The control is not called after this.
    void Leave();

    const Tenant& tenant() const { return *tenant_; }  // For what its pages say.
    // Fills in the state, the lease, what it waits for, and its times.
    void Describe(v1::JobStatus& status) const;

   private:
    Arbiter& arbiter_;
    const std::shared_ptr<Tenant> tenant_;
  };

  struct Admitted {
    std::unique_ptr<Ticket> ticket;
    Descriptor lease_page;  // For the executor.
    Descriptor demand_page;
  };

  struct Options {
    int max_cores = link::kMaxCores;
    // After so many seconds of idling, a job gives up its device memory and its contexts.
    double long_idle = 60;
    std::function<double()> clock = SteadySeconds;
  };

  Arbiter(v1::Inventory inventory, Options options);
  Arbiter(const Arbiter&) = delete;
  Arbiter& operator=(const Arbiter&) = delete;
  ~Arbiter();

  // Starts a thread that calls Tick as often as is needed.
  void Start();
  // Charges each job for what it has used, and divides the devices anew.
  void Tick();

  absl::StatusOr<Admitted> Admit(Account& account, v1::JobClass job_class);
  bool AnyBusy();

  // A device with any hold is out of service. `reason` is for a person, such as "drained".
  void SetHold(int device, const std::string& reason, bool is_held);

  // The executors that say they have a context on the device.
  std::vector<pid_t> ExecutorsOn(int device);

  // Fills in the devices and the load.
  void Describe(v1::NodeStatus& status);
  std::map<uid_t, Usage> UsageByUser();

 private:
  // All with the lock held. arbiter.cc has the rounds,
  void Sample(Tenant& tenant, double now);
  void CountRunningTasks(Tenant& tenant, double seconds) const;
  bool Overruns(const Tenant& tenant) const;
  void Enforce(Tenant& tenant);
  int64_t BytesOn(const Tenant& tenant, int device) const;
  void SetBusy(Tenant& tenant, bool is_busy, double now);
  void Run();
  std::string WaitsFor(const Tenant& tenant) const;
  // and arbiter_shares.cc the division.
  void Divide();
  void DivideCores();
  void DivideAccelerator(int device);
  void DivideMemory(int device, double now);
  void CloseIdleDevices(double now);
  void PublishLimits();
  void JudgeContention(double now);
  void Lease(Tenant& tenant);

  const v1::Inventory inventory_;
  const std::function<double()> clock_;
  const double long_idle_;
  int host_ = -1;
  CoreMap core_map_;

  std::mutex mutex_;
  std::list<std::shared_ptr<Tenant>> tenants_;
  std::vector<Tenant*> busy_;
  uint64_t last_number_ = 0;
  std::vector<scheduler::FairShare> shares_;  // By device.
  std::vector<Tenant*> owners_;               // By core. Null where nobody wants it.
  std::vector<std::set<std::string>> holds_;
  uint64_t in_service_ = 0;
  std::map<uid_t, Usage> of_ended_jobs_;
  double surveyed_at_ = 0;
  double contended_until_ = 0;

  std::condition_variable needed_;
  double next_tick_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace hetd::daemon
