// Copies between host memory and shared virtual memory, made by the host in a queue's order.
#pragma once

#include <condition_variable>
#include <mutex>
#include <queue>
#include <thread>

#include "absl/status/status.h"
#include "kernels/backends/opencl/api.h"
#include "kernels/backends/opencl/health.h"
#include "scheduler/device/device.h"

namespace hetd::opencl {

// The queue stops at a user event while a thread of the copier's own moves the bytes, so neither
// call waits. One thread uses it at a time.
class SvmCopier {
 public:
  SvmCopier(const Api& api, Health& health, cl_context context, cl_command_queue queue)
      : api_(api), health_(health), context_(context), queue_(queue) {}

  // Coarse-grained memory is mapped by ranges. The gaps of a strided region belong to other tasks,
  // whose results an unmap might overwrite, so such a copy is left to the driver.
  static bool CanReach(scheduler::DeviceRegion region, scheduler::Extent extent);

  absl::Status Upload(scheduler::HostRegion from, scheduler::DeviceRegion to,
                      scheduler::Extent extent);
  absl::Status Download(scheduler::DeviceRegion from, scheduler::HostRegion to,
                        scheduler::Extent extent);

 private:
  struct Job {
    scheduler::HostRegion from;
    scheduler::HostRegion to;
    scheduler::Extent extent;
    Owned<cl_event> ready;  // The host may touch the memory.
    Owned<cl_event> done;   // The queue may go on.
  };

  absl::Status Enqueue(scheduler::DeviceRegion region, cl_map_flags access,
                       scheduler::HostRegion from, scheduler::HostRegion to,
                       scheduler::Extent extent);
  void Serve(const std::stop_token& stop);

  const Api& api_;
  Health& health_;
  cl_context context_;
  cl_command_queue queue_;

  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::queue<Job> jobs_;
  std::jthread thread_;  // Started by the first copy. It does every job before it stops.
};

}  // namespace hetd::opencl
