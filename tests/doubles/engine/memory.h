// The one address space of a driver's devices: their own memory, and the host's that is pinned.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace hetd::doubles {

// Thread-safe. Misuse is InvalidArgument unless stated otherwise.
class Memory {
 public:
  enum class Kind {
    kDevice,  // The host faults on these addresses. The bytes are elsewhere.
    kHost,    // Allocated here, and at one address for the host and the devices.
    kPinned,  // The caller's, and at one address likewise.
    kFreed,   // Once kDevice. Addresses are not used again, so that a stale one is noticed.
  };
  struct Range {
    Kind kind;
    std::byte* base;
    size_t bytes;
    int device;  // For kDevice.
  };
  // Bytes that the host can use. They stay mapped while this is held.
  using Bytes = std::shared_ptr<std::byte>;

  // Aligned to a page. Its first megabytes are NaNs, and pages that fault lie either side.
  // ResourceExhausted if `device` would hold more than `capacity`.
  absl::StatusOr<void*> Allocate(int device, size_t bytes, size_t capacity);
  absl::StatusOr<void*> AllocateHost(size_t bytes);
  // AlreadyExists if any of the bytes is in a range. Unless `is_read_only`, they must be writable.
  absl::Status Pin(void* base, size_t bytes, bool is_read_only = false);
  // Ends the range of this kind that starts at `base`, without waiting for work that uses it.
  absl::Status Release(Kind kind, const void* base);

  // The range that holds `address`. Pageable host memory is in none.
  std::optional<Range> Find(const void* address) const;
  // The bytes of the ranges of one kind, on one device or on all.
  size_t Total(Kind kind, std::optional<int> device = std::nullopt) const;

  // What a device sees at `address`. All `bytes` must lie in one range.
  absl::StatusOr<Bytes> Resolve(const void* address, size_t bytes) const;
  // The same for one end of a copy, which may also lie wholly in pageable memory.
  absl::StatusOr<Bytes> ResolveForCopy(const void* address, size_t bytes) const;

 private:
  struct Entry {
    Range range;
    Bytes bytes;
  };
  // These require mutex_.
  const Entry* EntryAt(const void* address) const;
  size_t Sum(Kind kind, std::optional<int> device) const;

  mutable std::mutex mutex_;
  std::map<const std::byte*, Entry> entries_;
};

}  // namespace hetd::doubles
