// What an OpenCL kernel can address: its device's memory, shared virtual memory, or the host's.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "kernels/backends/opencl/api.h"
#include "scheduler/device/device.h"

namespace hetd::opencl {

struct SvmOrigin {
  void operator()(std::byte* block) const { api->clSVMFree(context, block); }

  const Api* api = nullptr;
  cl_context context = nullptr;
  bool is_fine_grained = false;
};
using SvmBlock = std::unique_ptr<std::byte, SvmOrigin>;

// Every kind has a cl_mem, which is all that CLBlast and rectangular copies take.
class Memory final : public scheduler::Memory {
 public:
  // An allocation, which counts `bytes` in `allocated` while it lives. If there is an `svm`, it is
  // the storage of `handle`.
  Memory(SvmBlock svm, Owned<cl_mem> handle, int64_t bytes, std::atomic<int64_t>& allocated)
      : svm_(std::move(svm)), handle_(std::move(handle)), bytes_(bytes), allocated_(&allocated) {
    allocated += bytes_;
  }
  // A buffer over host memory.
  Memory(Owned<cl_mem> handle, bool is_aligned)
      : handle_(std::move(handle)), is_aligned_(is_aligned) {}
  ~Memory() override {
    if (allocated_ != nullptr) *allocated_ -= bytes_;
  }

  // `memory` must come from an OpenCL device.
  static const Memory& Of(const scheduler::Memory* memory) {
    return *static_cast<const Memory*>(memory);
  }

  void* native() const override { return handle_.get(); }
  // Null unless it is shared virtual memory.
  std::byte* svm() const { return svm_.get(); }
  bool is_fine_grained() const { return svm_.get_deleter().is_fine_grained; }
  // Whether it starts where the widest vector may.
  bool is_aligned() const { return is_aligned_; }

 private:
  SvmBlock svm_;  // Freed after the buffer over it.
  Owned<cl_mem> handle_;
  int64_t bytes_ = 0;
  std::atomic<int64_t>* allocated_ = nullptr;
  bool is_aligned_ = true;
};

inline cl_mem HandleOf(const scheduler::Memory* memory) {
  return static_cast<cl_mem>(memory->native());
}

}  // namespace hetd::opencl
