// The executor's end of the two shared pages: it keeps to the lease and the limits, and tells the
// daemon what the job wants and has used.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "hetd/v1/hetd.pb.h"
#include "scheduler/device/lease.h"
#include "scheduler/runtime/runtime.h"
#include "server/link/pages.h"

namespace hetd::executor {

// Thread-safe.
class LeaseHolder final : public scheduler::Lease {
 public:
  // All must outlive it.
  LeaseHolder(const link::LeasePage& lease, link::DemandPage& demand,
              const v1::Inventory& inventory);

  bool Holds(int device, int worker) const override {
    return device == host_ ? lease_.HoldsCore(worker % link::kMaxCores)
                           : lease_.HoldsAccelerator(device) && !IsRefused(device);
  }
  bool Expects(int device) const override {
    return scheduler::Has(lease_.in_service.load(), device) && !IsRefused(device);
  }
  void NoteAwake(int device, bool is_awake) const override;
  bool WaitForContext(int device) const override;
  // The daemon measures this memory too, but can only end a job that has too much.
  absl::StatusOr<std::shared_ptr<void>> ChargeMemory(int64_t bytes) const override;
  // Before the first run: what ChargeMemory calls to make room, before it refuses.
  void OnShortage(std::function<void()> relieve) { relieve_ = std::move(relieve); }
  // For buffers, which the daemon has granted. A negative number gives them back.
  void CountMemory(int64_t bytes) const { memory_ += bytes; }

  // Answers the daemon's calls. It takes a thread of its own.
  [[noreturn]] void Follow(scheduler::Runtime& runtime,
                           absl::FunctionRef<void()> close_devices) const;

  // Before a run with so many steps, from one thread at a time. A refusal names the limit.
  absl::Status CheckRoomFor(int64_t steps) const;
  bool HasRoomFor(int64_t steps) const {
    return steps <= lease_.max_queued_tasks.load() - demand_.queued_tasks.load();
  }
  void BeginRun(scheduler::Runtime& runtime, int64_t steps) const;
  void EndRun(scheduler::Runtime& runtime, int64_t steps, const scheduler::RunReport& report) const;

  // After the lane has said for the `times`th time that it is busy. An idle job holds every
  // accelerator, so among other jobs it waits a moment for the daemon to take back what is theirs.
  void AwaitTurnOnAccelerators(uint32_t times) const;
  // Brings the demand page up to date.
  void Publish(scheduler::Runtime& runtime) const;

  const link::LeasePage& lease() const { return lease_; }
  bool IsContended() const { return lease_.is_contended.load(); }
  bool MustNotSpin() const { return IsContended() || lease_.is_crowded.load(); }
  link::DemandPage& demand() const { return demand_; }

 private:
  bool IsRefused(int device) const {
    return scheduler::Has(demand_.refused_devices.load(), device);
  }
  void RetryRefusedDevices(scheduler::Runtime& runtime) const;
  void ApplyLimits(scheduler::Runtime& runtime) const;

  const link::LeasePage& lease_;
  link::DemandPage& demand_;
  const v1::Inventory& inventory_;
  std::function<void()> relieve_;
  int host_ = scheduler::kNoDevice;
  mutable std::atomic<double> refused_at_ = 0;
  mutable std::atomic<int64_t> memory_ = 0;
};

}  // namespace hetd::executor
