// Grants leases: the cores evenly among busy jobs, and every accelerator to all of them.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "base/mapping.h"
#include "scheduler/fair_share.h"
#include "server/link/pages.h"

namespace hetd::daemon {

// Thread-safe. It acts when a job's requests and answers pass through, and has no clock.
class Arbiter {
 public:
  // One job's place. An idle job keeps its last lease, which is never empty, to tidy up with.
  class Seat {
   public:
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat() { Leave(); }

    // Before a Submit goes to the executor, so that the lease is there when it arrives.
    void NoteSubmission();
    // After anything comes back: the job may have become idle.
    void Review();
    void Leave();

    // The executor's claim of what it runs of the job's own code, to end a sentence; or nothing.
    std::string Running() const;

   private:
    friend class Arbiter;
    Seat(Arbiter& arbiter, Mapping lease, Mapping demand);

    bool WantsWork() const;
    void Grant(scheduler::CoreRange cores);

    Arbiter& arbiter_;
    const Mapping lease_;
    const Mapping demand_;
    // Under the arbiter's lock.
    uint64_t submissions_ = 0;
    scheduler::CoreRange granted_;
    bool busy_ = false;
    bool left_ = false;
  };

  struct Admitted {
    std::unique_ptr<Seat> seat;
    Descriptor lease_page;  // For the executor.
    Descriptor demand_page;
  };

  explicit Arbiter(int cores);

  absl::StatusOr<Admitted> Admit();
  bool AnyBusy();

 private:
  // Drops the jobs that have become idle, and shares the cores among the rest.
  void Rebalance();

  const int cores_;
  std::mutex mutex_;
  std::vector<Seat*> busy_;  // In order of arrival, which keeps most jobs on their cores.
};

}  // namespace hetd::daemon
