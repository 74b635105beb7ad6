// A device's own unified shared memory. Freed blocks are kept for the next request of their size,
// because each allocation is a call into the kernel's driver and most tasks want a workspace.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "kernels/backends/level_zero/driver.h"
#include "scheduler/device.h"

namespace hetd::level_zero {

// Thread-safe. It must outlive what it allocates.
class MemoryPool {
 public:
  MemoryPool(Driver& driver, ze_device_handle_t device, int64_t capacity)
      : driver_(driver), device_(device), capacity_(capacity) {}
  ~MemoryPool() { Shrink(0); }

  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Allocate(int64_t bytes);

 private:
  class Allocation;
  struct Block {
    void* address;
    int64_t bytes;
  };

  void Keep(Block block);
  // These require mutex_.
  absl::StatusOr<Block> NewBlock(int64_t bytes);
  void Shrink(int64_t most_idle);

  Driver& driver_;
  ze_device_handle_t device_;
  const int64_t capacity_;

  std::mutex mutex_;
  ze_context_handle_t context_ = nullptr;
  std::list<Block> idle_;  // The most recently freed first.
  int64_t idle_bytes_ = 0;
  int64_t used_bytes_ = 0;
};

}  // namespace hetd::level_zero
