#include "base/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <tuple>

#include "base/byte_count.h"

namespace hetd {

absl::StatusOr<Mapping> Mapping::Map(size_t size, int protection, int flags, int fd) {
  const auto failure = [size](int error) {
    return absl::ErrnoToStatus(error, "cannot map " + ByteCount(static_cast<double>(size)));
  };
  // Reserves addresses to spare, and keeps the aligned ones.
  const size_t spare = size < kHugePage ? 0 : kHugePage;
  void* start = nullptr;
  if (spare > 0) {
    const size_t page = getpagesize(), whole = (size + page - 1) / page * page;
    void* const room = mmap(nullptr, whole + spare, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) return failure(errno);
    const size_t before = -reinterpret_cast<uintptr_t>(room) % kHugePage;
    start = static_cast<std::byte*>(room) + before;
    if (before > 0) munmap(room, before);
    munmap(static_cast<std::byte*>(start) + whole, spare - before);
  }
  Mapping reserved(start, size);
  void* const data = mmap(start, size, protection, flags | (spare > 0 ? MAP_FIXED : 0), fd, 0);
  if (data == MAP_FAILED) return failure(errno);
  reserved.data_ = static_cast<std::byte*>(data);
  return reserved;
}

absl::StatusOr<Mapping> Mapping::Shared(int fd, size_t size, Protection protection) {
  return Map(size, PROT_READ | (protection == Protection::kReadOnly ? 0 : PROT_WRITE), MAP_SHARED,
             fd);
}

absl::StatusOr<Mapping> Mapping::Private(size_t size) {
  absl::StatusOr<Mapping> mapping =
      Map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (mapping.ok()) madvise(mapping->data(), size, MADV_HUGEPAGE);
  return mapping;
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

void Mapping::Abandon() const {
  std::ignore =
      mmap(data_, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

void Mapping::Prefault(Protection protection) const {
  madvise(data_, size_,
          protection == Protection::kReadOnly ? MADV_POPULATE_READ : MADV_POPULATE_WRITE);
}

}  // namespace hetd
