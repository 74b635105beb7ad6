// One OpenCL device, with a context of its own.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "kernels/backends/opencl/api.h"
#include "kernels/backends/opencl/clblast.h"
#include "kernels/backends/opencl/health.h"
#include "kernels/backends/opencl/memory.h"
#include "kernels/backends/opencl/program.h"
#include "kernels/backends/opencl/turnstile.h"
#include "kernels/backends/program_table.h"
#include "scheduler/device/device.h"

namespace hetd::opencl {

// What all the devices of a process have in common.
struct Shared {
  Shared(const Api& functions, const std::string& blas_library, const std::string& cache_directory,
         DriverCache drivers)
      : api(functions),
        blas(blas_library),
        turnstile(functions),
        compiler{api, jit::DiskCache(cache_directory), std::move(drivers)} {}

  const Api api;
  const ClBlast blas;
  Turnstile turnstile;
  const Compiler compiler;
};

class Device final : public scheduler::Device {
 public:
  // It is named "opencl" and `number`.
  Device(std::shared_ptr<Shared> shared, cl_device_id id, int number);

  const scheduler::DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Allocate(int64_t bytes) override;
  // Only in kInPlace mode: OpenCL has no way to pin given pages for copies.
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Attach(std::byte* data,
                                                            int64_t bytes) override;
  void SetMemoryMode(scheduler::MemoryMode mode) override { info_.memory_mode = mode; }
  absl::StatusOr<std::unique_ptr<scheduler::Queue>> CreateQueue() override;
  absl::StatusOr<scheduler::Program*> Load(absl::string_view key,
                                           absl::string_view source) override;

 private:
  struct Verdict {
    std::once_flag once;
    absl::Status status;
  };

  // Makes the context on the first call that succeeds. A lost device has none to give.
  absl::StatusOr<cl_context> Context();
  absl::StatusOr<Owned<cl_command_queue>> NewCommandQueue();
  absl::Status CheckAllocationLimit(int64_t bytes) const;
  // Over `storage`, unless that is null.
  absl::StatusOr<Owned<cl_mem>> NewBuffer(int64_t bytes, std::byte* storage);
  // Null unless the mode is one of shared virtual memory.
  absl::StatusOr<SvmBlock> NewSvmBlock(int64_t bytes);
  // OK if buffers over host memory are that memory itself, for whole pages or for any range.
  absl::Status TrySharing(bool whole_pages);
  // Makes the driver find the memory for `buffer` now. Requires allocation_mutex_.
  absl::Status Commit(cl_mem buffer);

  const std::shared_ptr<Shared> shared_;
  const Api& api_;
  cl_device_id id_;
  scheduler::DeviceInfo info_;
  const int64_t largest_allocation_;
  const uintptr_t alignment_;  // Of the buffers that the driver allocates.
  Health health_;

  std::mutex context_mutex_;
  Owned<cl_context> context_;

  std::mutex allocation_mutex_;
  Owned<cl_command_queue> allocation_queue_;
  std::atomic<int64_t> allocated_ = 0;  // Grows only under allocation_mutex_.

  std::array<Verdict, 2> sharing_;  // By TrySharing's argument.

  backends::ProgramTable programs_;
};

}  // namespace hetd::opencl
