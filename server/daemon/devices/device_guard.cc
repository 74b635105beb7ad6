#include "server/daemon/devices/device_guard.h"

#include <chrono>
#include <utility>

#include "scheduler/device/device.h"

namespace hetd::daemon {
namespace {

// Between probes. It also bounds what a job that reports losses again and again can cost.
constexpr std::chrono::seconds kProbeInterval(10);

}  // namespace

DeviceGuard::DeviceGuard(Arbiter& arbiter, std::function<uint64_t()> probe)
    : arbiter_(arbiter), probe_(std::move(probe)), thread_(&DeviceGuard::Run, this) {}

DeviceGuard::~DeviceGuard() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void DeviceGuard::Suspect(uint64_t devices) {
  if (devices == 0) return;
  const std::lock_guard lock(mutex_);
  suspects_ |= devices;
  changed_.notify_one();
}

void DeviceGuard::Run() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return stopping_ || suspects_ != 0; });
    if (stopping_) return;
    const uint64_t tried = std::exchange(suspects_, 0);
    lock.unlock();
    const uint64_t failing = tried & probe_();
    for (const int device : scheduler::Each(tried)) {
      arbiter_.SetHold(device, "failing", scheduler::Has(failing, device));
    }
    lock.lock();
    suspects_ |= failing;
    changed_.wait_for(lock, kProbeInterval, [this] { return stopping_; });
  }
}

}  // namespace hetd::daemon
