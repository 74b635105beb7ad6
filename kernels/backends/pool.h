// Device memory, cut from slabs that are kept. The driver takes up to milliseconds to allocate, and
// waits for the whole device to free.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "absl/status/statusor.h"
#include "scheduler/device/device.h"

namespace hetd::backends {

// Best fit, with free neighbours joined. Thread-safe.
class Pool {
 public:
  // The driver's calls. The pool makes one at a time.
  struct Slabs {
    std::function<absl::StatusOr<void*>(int64_t bytes)> allocate;
    std::function<void(void* slab, int64_t bytes)> release;
  };

  // It gives idle slabs back before it grows past `budget` bytes, and when the driver has no more.
  Pool(Slabs slabs, int64_t budget) : slabs_(std::move(slabs)), budget_(budget) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { Trim(); }

  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Allocate(int64_t bytes);
  void ReleaseIdleSlabs() {
    const std::lock_guard lock(mutex_);
    Trim();
  }

 private:
  class Allocation;
  struct Block {
    int64_t bytes;
    std::byte* slab;
    int64_t slab_bytes;
    bool is_free;
  };
  using Blocks = std::map<std::byte*, Block>;

  void Free(std::byte* address);

  // These require mutex_.
  absl::StatusOr<Blocks::iterator> FindRoom(int64_t bytes);
  absl::StatusOr<Blocks::iterator> AddSlab(int64_t bytes);
  void JoinWithNext(Blocks::iterator block);
  void Trim();

  const Slabs slabs_;
  const int64_t budget_;

  std::mutex mutex_;
  Blocks blocks_;
  std::set<std::pair<int64_t, std::byte*>> free_by_size_;
  int64_t held_ = 0;
};

}  // namespace hetd::backends
