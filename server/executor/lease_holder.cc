#include "server/executor/lease_holder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/clock.h"

namespace hetd::executor {
namespace {

// Until a context is asked for again. No driver tells when there is room for one.
constexpr double kRetrySeconds = 0.25;

int64_t Microseconds(double seconds) { return std::llround(1e6 * seconds); }

}  // namespace

LeaseHolder::LeaseHolder(const link::LeasePage& lease, link::DemandPage& demand,
                         const v1::Inventory& inventory)
    : lease_(lease), demand_(demand), inventory_(inventory) {
  for (int device = 0; device < inventory.devices_size(); ++device) {
    if (inventory.devices(device).is_host()) host_ = device;
  }
}

void LeaseHolder::NoteAwake(int device, bool is_awake) const {
  demand_.awake[device].fetch_add(is_awake ? 1 : -1, std::memory_order_relaxed);
}

bool LeaseHolder::WaitForContext(int device) const {
  refused_at_ = SteadySeconds();
  demand_.refused_devices |= scheduler::Only(device);
  return true;
}

// The daemon keeps calling while any device is refused. The next task that wants one asks again.
void LeaseHolder::RetryRefusedDevices(scheduler::Runtime& runtime) const {
  if (demand_.refused_devices.load() == 0 || SteadySeconds() < refused_at_ + kRetrySeconds) return;
  demand_.refused_devices = 0;
  runtime.LeaseGrew();
}

void LeaseHolder::Follow(scheduler::Runtime& runtime,
                         absl::FunctionRef<void()> close_devices) const {
  for (uint32_t growth = lease_.growth.load() - 1;;) {
    const uint32_t calls = lease_.calls.load();
    if (std::exchange(growth, lease_.growth.load()) != growth) runtime.LeaseGrew();
    RetryRefusedDevices(runtime);
    ApplyLimits(runtime);
    for (int device = 0; device < inventory_.devices_size(); ++device) {
      const int64_t bytes = lease_.shed_to[device].load();
      if (bytes >= 0) runtime.coherence().Shed(device, bytes);
    }
    if (lease_.should_close_devices.load()) close_devices();
    Publish(runtime);
    lease_.AwaitCall(calls);
  }
}

absl::StatusOr<std::shared_ptr<void>> LeaseHolder::ChargeMemory(int64_t bytes) const {
  // The other half is for all else that the job's processes hold.
  constexpr int64_t kAllowance = link::kMemoryAllowance / 2;
  const int64_t limit = lease_.max_memory.load();
  if (relieve_ && memory_.load() + bytes > limit) relieve_();
  for (int64_t used = memory_.load();;) {
    if (used + bytes - kAllowance > limit) {
      return absl::ResourceExhaustedError(
          absl::StrCat(ByteCount(static_cast<double>(bytes)),
                       " are needed, and the job_memory and memory limits leave the job ",
                       ByteCount(static_cast<double>(std::max<int64_t>(limit - used, 0)))));
    }
    if (memory_.compare_exchange_weak(used, used + bytes)) break;
  }
  return std::shared_ptr<void>(nullptr, [this, bytes](void*) { memory_ -= bytes; });
}

absl::Status LeaseHolder::CheckRoomFor(int64_t steps) const {
  if (HasRoomFor(steps)) return absl::OkStatus();
  const int64_t left = lease_.max_queued_tasks.load() - demand_.queued_tasks.load();
  return absl::ResourceExhaustedError(
      absl::StrCat("the graph has ", steps, " steps, and the queued_tasks limits leave the job ",
                   std::max<int64_t>(left, 0)));
}

void LeaseHolder::BeginRun(scheduler::Runtime& runtime, int64_t steps) const {
  demand_.queued_tasks.fetch_add(steps);
  ApplyLimits(runtime);
}

// With a limit, since the daemon may itself be waiting for this thread to read its socket.
void LeaseHolder::AwaitTurnOnAccelerators(uint32_t times) const {
  constexpr double kPatienceSeconds = 0.01;
  const bool has_accelerators = inventory_.devices_size() > (host_ != scheduler::kNoDevice ? 1 : 0);
  if (!has_accelerators || !lease_.has_rivals.load()) return;
  const double limit = SteadySeconds() + kPatienceSeconds;
  for (uint32_t grants; (grants = lease_.lane_grants.load()) != times && SteadySeconds() < limit;) {
    Futex::Wait(lease_.lane_grants, grants, limit - SteadySeconds());
  }
}

void LeaseHolder::EndRun(scheduler::Runtime& runtime, int64_t steps,
                         const scheduler::RunReport& report) const {
  demand_.queued_tasks.fetch_sub(steps);
  if (report.failure != nullptr) demand_.runs_failed.fetch_add(1);
  if (report.failure != nullptr && absl::IsAborted(report.failure->status)) {
    const auto& devices = inventory_.devices();
    const auto lost = std::ranges::find(devices, report.failure->device, &v1::Device::name);
    if (lost != devices.end()) demand_.lost_devices |= uint64_t{1} << (lost - devices.begin());
  }
  Publish(runtime);
}

void LeaseHolder::ApplyLimits(scheduler::Runtime& runtime) const {
  for (int device = 0; device < inventory_.devices_size(); ++device) {
    runtime.coherence().LimitCapacity(device, lease_.max_bytes[device].load());
  }
}

void LeaseHolder::Publish(scheduler::Runtime& runtime) const {
  const scheduler::Totals totals = runtime.totals();
  double copying = 0;
  for (int device = 0; device < inventory_.devices_size(); ++device) {
    const auto [bytes, refusals] = runtime.coherence().UseOf(device);
    demand_.bytes[device] = bytes;
    demand_.refusals[device] = refusals;
    demand_.busy_time[device] = Microseconds(totals.by_device[device].busy_seconds);
    copying += totals.by_device[device].transfer_seconds;
  }
  demand_.open_devices = runtime.open_devices();
  demand_.backlogged = runtime.backlogged();
  demand_.copying_time = Microseconds(copying);
  demand_.first_use_time = Microseconds(totals.first_use_seconds);
  demand_.bytes_copied = totals.bytes_copied;
}

}  // namespace hetd::executor
