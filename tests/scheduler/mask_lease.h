// Leases that a test changes at will, of workers and of devices.
#pragma once

#include <atomic>

#include "scheduler/device/device.h"
#include "scheduler/device/lease.h"

namespace hetd::test {

struct MaskLease final : scheduler::Lease {
  bool Holds(int, int worker) const override { return (workers >> worker & 1) != 0; }
  std::atomic<int> workers = 0b1111;
};

struct DeviceLease final : scheduler::Lease {
  bool Holds(int device, int) const override { return scheduler::Has(devices.load(), device); }

  std::atomic<scheduler::DeviceSet> devices = scheduler::kAllDevices;
};

}  // namespace hetd::test
