// Gives large shared memory its pages: on the NUMA nodes where tasks will look for them, huge if
// Linux will, and zeroed by several threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/descriptor.h"
#include "hetd/v1/hetd.pb.h"
#include "scheduler/memory/buffer.h"

namespace hetd::daemon {

// Thread-safe.
class PageSupplier {
 public:
  // Beyond so many threads, zeroing waits for memory and for the kernel's locks.
  static constexpr int kMaxHelpers = 31;

  // It leaves the pages' places to Linux, and uses only the caller's thread.
  PageSupplier() = default;
  // For the inventory's host, of which the daemon may use `max_cores`. All jobs together get at
  // most one helping thread for each core but the first.
  PageSupplier(const v1::Inventory& inventory, int max_cores);

  // Does what it can for an empty memfd that is to have so many bytes, and leaves the rest, and any
  // error, to fallocate. If it is to hold one buffer, `shape` is that buffer's.
  void Supply(const Descriptor& memory, uint64_t bytes,
              const std::optional<scheduler::Buffer::Shape>& shape);

 private:
  bool ClaimHelper();

  std::vector<int> nodes_;  // Linux's number for each of PageHomes's.
  std::atomic<int> free_helpers_ = 0;
};

}  // namespace hetd::daemon
