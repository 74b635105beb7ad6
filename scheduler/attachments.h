// A buffer's host pages, as the devices that have attached them know them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <memory>
#include <mutex>

#include "scheduler/device.h"

namespace hetd::scheduler {

// Thread-safe. The pages and the devices must outlive it.
class Attachments {
 public:
  // Below this much traffic, pinning costs more than it saves.
  static constexpr int64_t kLeastTraffic = 1 << 20;

  Attachments(std::byte* data, int64_t bytes) : data_(data), bytes_(bytes) {}

  // Null if the device cannot attach the pages. It is asked once, which can take seconds, and only
  // other callers for the same device wait for that.
  Memory* To(Device& device);

  // Counts a transfer of `bytes` to or from the device, and says whether To should come before it.
  // It never waits for a device.
  bool ShouldPrecede(const Device& device, int64_t bytes);

  // While nobody else uses it.
  void DetachAll() { entries_.clear(); }

 private:
  struct Entry {
    explicit Entry(const Device& of) : device(&of) {}

    const Device* device;
    std::atomic<int64_t> traffic = 0;
    std::once_flag once;
    std::atomic<bool> settled = false;
    std::unique_ptr<Memory> memory;
  };

  Entry& EntryFor(const Device& device);

  std::byte* data_;
  int64_t bytes_;
  std::mutex mutex_;  // For the list, and not its entries.
  std::forward_list<Entry> entries_;
};

}  // namespace hetd::scheduler
