#include "tests/doubles/engine/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"

namespace hetd::doubles {
namespace {

constexpr size_t kGuardBytes = 64 << 10;    // A whole number of pages on any system.
constexpr size_t kPoisonedBytes = 4 << 20;  // Touching all of a large allocation would be slow.

// Addresses that fault, for `bytes` and a guard either side.
absl::StatusOr<std::byte*> Reserve(size_t bytes) {
  if (bytes == 0) return absl::InvalidArgumentError("an allocation of no bytes");
  void* start = mmap(nullptr, std::max(bytes, bytes + 2 * kGuardBytes), PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return absl::ResourceExhaustedError("the host is out of addresses");
  return static_cast<std::byte*>(start) + kGuardBytes;
}

absl::StatusOr<Memory::Bytes> MapPoisoned(size_t bytes) {
  HETD_ASSIGN_OR_RETURN(std::byte* const base, Reserve(bytes));
  Memory::Bytes mapped(
      base, [bytes](std::byte* at) { munmap(at - kGuardBytes, bytes + 2 * kGuardBytes); });
  if (mprotect(base, bytes, PROT_READ | PROT_WRITE) != 0) {
    return absl::ResourceExhaustedError("the host is out of memory");
  }
  std::memset(base, 0xFF, std::min(bytes, kPoisonedBytes));
  return mapped;
}

// A system that cannot populate pages at all says nothing about them.
bool IsReadOnly(void* address) {
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  void* const start =
      static_cast<std::byte*>(address) - reinterpret_cast<uintptr_t>(address) % page;
  return madvise(start, page, MADV_POPULATE_WRITE) != 0 &&
         madvise(start, page, MADV_POPULATE_READ) == 0;
}

Memory::Bytes Borrow(const void* address) {
  return {Memory::Bytes(), static_cast<std::byte*>(const_cast<void*>(address))};
}

}  // namespace

absl::StatusOr<void*> Memory::Allocate(int device, size_t bytes, size_t capacity) {
  const std::lock_guard lock(mutex_);
  if (bytes > capacity || Sum(Kind::kDevice, device) > capacity - bytes) {
    return absl::ResourceExhaustedError("the device is out of memory");
  }
  HETD_ASSIGN_OR_RETURN(Bytes backing, MapPoisoned(bytes));
  HETD_ASSIGN_OR_RETURN(std::byte* const base, Reserve(bytes));
  entries_[base] = {{Kind::kDevice, base, bytes, device}, std::move(backing)};
  return base;
}

absl::StatusOr<void*> Memory::AllocateHost(size_t bytes) {
  HETD_ASSIGN_OR_RETURN(const Bytes backing, MapPoisoned(bytes));
  const std::lock_guard lock(mutex_);
  entries_[backing.get()] = {{Kind::kHost, backing.get(), bytes}, backing};
  return backing.get();
}

absl::Status Memory::Pin(void* base, size_t bytes, bool is_read_only) {
  if (base == nullptr || bytes == 0) return absl::InvalidArgumentError("nothing to pin");
  if (!is_read_only && IsReadOnly(base)) {
    return absl::InvalidArgumentError(absl::StrFormat("memory at %p may not be written", base));
  }
  auto* const first = static_cast<std::byte*>(base);
  const std::lock_guard lock(mutex_);
  if (EntryAt(first) != nullptr ||
      entries_.lower_bound(first) != entries_.lower_bound(first + bytes)) {
    return absl::AlreadyExistsError(absl::StrFormat("memory at %p is pinned already", base));
  }
  entries_[first] = {{Kind::kPinned, first, bytes}, Borrow(first)};
  return absl::OkStatus();
}

absl::Status Memory::Release(Kind kind, const void* base) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(static_cast<const std::byte*>(base));
  if (found == entries_.end() || found->second.range.kind != kind) {
    return absl::InvalidArgumentError(absl::StrFormat("no such range starts at %p", base));
  }
  if (kind == Kind::kDevice) {
    found->second.range.kind = Kind::kFreed;
    found->second.bytes = nullptr;
  } else {
    entries_.erase(found);
  }
  return absl::OkStatus();
}

std::optional<Memory::Range> Memory::Find(const void* address) const {
  const std::lock_guard lock(mutex_);
  const Entry* entry = EntryAt(address);
  return entry != nullptr ? std::optional(entry->range) : std::nullopt;
}

size_t Memory::Total(Kind kind, std::optional<int> device) const {
  const std::lock_guard lock(mutex_);
  return Sum(kind, device);
}

absl::StatusOr<Memory::Bytes> Memory::Resolve(const void* address, size_t bytes) const {
  const std::lock_guard lock(mutex_);
  const Entry* entry = EntryAt(address);
  if (entry == nullptr || entry->range.kind == Kind::kFreed) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the memory at %p %s", address, entry ? "has been freed" : "is not mapped on the device"));
  }
  const size_t offset = static_cast<const std::byte*>(address) - entry->range.base;
  if (bytes > entry->range.bytes - offset) {
    return absl::InvalidArgumentError(absl::StrFormat("%d bytes at offset %d overrun a range of %d",
                                                      bytes, offset, entry->range.bytes));
  }
  return Bytes(entry->bytes, entry->bytes.get() + offset);
}

absl::StatusOr<Memory::Bytes> Memory::ResolveForCopy(const void* address, size_t bytes) const {
  if (address == nullptr || Find(address)) return Resolve(address, bytes);
  const auto* const first = static_cast<const std::byte*>(address);
  const std::lock_guard lock(mutex_);
  for (auto next = entries_.upper_bound(first); next != entries_.lower_bound(first + bytes);
       ++next) {
    if (next->second.range.kind != Kind::kPinned) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("a copy runs from pageable memory at %p into pinned memory", address));
  }
  return Borrow(address);
}

const Memory::Entry* Memory::EntryAt(const void* address) const {
  const auto* const at = static_cast<const std::byte*>(address);
  const auto after = entries_.upper_bound(at);
  if (after == entries_.begin()) return nullptr;
  const Entry& entry = std::prev(after)->second;
  return at < entry.range.base + entry.range.bytes ? &entry : nullptr;
}

size_t Memory::Sum(Kind kind, std::optional<int> device) const {
  size_t total = 0;
  for (const auto& [base, entry] : entries_) {
    const Range& range = entry.range;
    if (range.kind == kind && range.device == device.value_or(range.device)) total += range.bytes;
  }
  return total;
}

}  // namespace hetd::doubles
