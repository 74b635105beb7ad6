#include "server/daemon/devices/gpu_watch.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "scheduler/device/device.h"
#include "server/daemon/system/log.h"
#include "server/limits/processes.h"

namespace hetd::daemon {
namespace {

// Before a watcher that has died is replaced.
constexpr std::chrono::seconds kWatchInterval(10);

// In a container NVML gives the host's process ids, which tell nothing. So each executor that has a
// context and is not listed accounts for one process that is unknown.
bool HasUnauthenticated(const internal::GpuUsers::Processes& listed,
                        const std::vector<pid_t>& ours) {
  const auto is_unlisted = [&](pid_t pid) { return std::ranges::count(listed.pids(), pid) == 0; };
  return std::ranges::count_if(listed.pids(), std::not_fn(limits::IsDescendant)) >
         std::ranges::count_if(ours, is_unlisted);
}

}  // namespace

GpuWatch::GpuWatch(Arbiter& arbiter, int devices, Start start)
    : arbiter_(arbiter),
      devices_(devices),
      start_(std::move(start)),
      thread_(&GpuWatch::Run, this) {}

GpuWatch::~GpuWatch() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (watcher_ != nullptr) watcher_->Kill();
  }
  stopped_.notify_one();
  thread_.join();
}

void GpuWatch::Run() {
  for (bool has_worked = false;;) {
    auto started = start_();
    if (!started.ok()) {
      Log(Severity::kWarning, "not watching for other programs on the GPUs",
          {{"error", started.status().message()}});
      if (!has_worked) return;
    }
    has_worked = true;
    std::unique_lock lock(mutex_);
    watcher_ = std::move(started).value_or(nullptr);
    if (watcher_ != nullptr && !stopping_) {
      lock.unlock();
      Follow(*watcher_);
      lock.lock();
    }
    watcher_ = nullptr;
    if (stopped_.wait_for(lock, kWatchInterval, [this] { return stopping_; })) return;
  }
}

// After the first report it takes two in a row, since an executor may be starting or ending.
void GpuWatch::Follow(ExecutorProcess& watcher) {
  uint64_t before = scheduler::kAllDevices;
  for (internal::FromExecutor message; watcher.Read(message).ok();) {
    uint64_t now = 0;
    for (const auto& [device, listed] : message.gpu_users().by_device()) {
      if (device >= 0 && device < devices_ &&
          HasUnauthenticated(listed, arbiter_.ControlsOf(device))) {
        now |= scheduler::Only(device);
      }
    }
    Hold(now & before);
    before = now;
  }
  Hold(0);
}

void GpuWatch::Hold(uint64_t devices) {
  for (int device = 0; device < devices_; ++device) {
    arbiter_.SetHold(device, "in use outside hetd", scheduler::Has(devices, device));
  }
}

}  // namespace hetd::daemon
