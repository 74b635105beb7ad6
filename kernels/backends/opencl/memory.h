// An allocation in an OpenCL device's own memory.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "kernels/backends/opencl/api.h"
#include "scheduler/device.h"

namespace hetd::opencl {

class Memory final : public scheduler::Memory {
 public:
  // Counts `bytes` in `allocated` while it lives.
  Memory(Owned<cl_mem> handle, int64_t bytes, std::atomic<int64_t>& allocated)
      : handle_(std::move(handle)), bytes_(bytes), allocated_(allocated) {
    allocated_ += bytes_;
  }
  ~Memory() override { allocated_ -= bytes_; }

  void* native() const override { return handle_.get(); }

 private:
  Owned<cl_mem> handle_;
  int64_t bytes_;
  std::atomic<int64_t>& allocated_;
};

// `memory` must come from an OpenCL device.
inline cl_mem HandleOf(const scheduler::Memory* memory) {
  return static_cast<cl_mem>(memory->native());
}

}  // namespace hetd::opencl
