// One OpenCL device, with a context of its own.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kernels/backends/opencl/api.h"
#include "kernels/backends/opencl/clblast.h"
#include "kernels/backends/opencl/program.h"
#include "kernels/backends/opencl/turnstile.h"
#include "scheduler/device.h"

namespace hetd::opencl {

class Device final : public scheduler::Device {
 public:
  // It is named "opencl" and `number`. All devices must share one `blas`. `turnstile` may be null.
  Device(const Api& api, std::shared_ptr<const ClBlast> blas, std::shared_ptr<Turnstile> turnstile,
         cl_device_id id, int number);

  const scheduler::DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Allocate(int64_t bytes) override;
  absl::StatusOr<std::unique_ptr<scheduler::Queue>> CreateQueue() override;
  absl::StatusOr<scheduler::Program*> Load(absl::string_view key,
                                           absl::string_view source) override;

 private:
  struct Loaded {
    std::once_flag once;
    absl::StatusOr<std::unique_ptr<Program>> program;
  };

  // Makes the context on the first call that succeeds.
  absl::StatusOr<cl_context> Context();
  absl::StatusOr<Owned<cl_command_queue>> NewCommandQueue();
  // Makes the driver find the memory for `buffer` now. Requires allocation_mutex_.
  absl::Status Commit(cl_mem buffer);
  Loaded& SlotFor(absl::string_view key);

  const Api api_;
  const std::shared_ptr<const ClBlast> blas_;
  const std::shared_ptr<Turnstile> turnstile_;
  cl_device_id id_;
  const scheduler::DeviceInfo info_;
  const int64_t largest_allocation_;

  std::mutex context_mutex_;
  Owned<cl_context> context_;

  std::mutex allocation_mutex_;
  Owned<cl_command_queue> allocation_queue_;
  std::atomic<int64_t> allocated_ = 0;  // Grows only under allocation_mutex_.

  std::mutex programs_mutex_;
  std::map<std::string, Loaded, std::less<>> programs_;
};

}  // namespace hetd::opencl
