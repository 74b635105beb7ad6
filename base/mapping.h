// Sole ownership of a memory mapping.
#pragma once

#include <cstddef>
#include <utility>

#include "absl/status/statusor.h"

namespace hetd {

class Mapping {
 public:
  enum class Protection { kReadOnly, kReadWrite };

  // A mapping of at least this size starts at a multiple of it, so that it can have huge pages.
  static constexpr size_t kHugePage = 2 << 20;

  // Maps the first `size` bytes of `fd`, shared. The mapping outlives the descriptor.
  static absl::StatusOr<Mapping> Shared(int fd, size_t size, Protection protection);
  // Zeros, which take memory once they are touched.
  static absl::StatusOr<Mapping> Private(size_t size);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  // Fills the page table now, so that later accesses take no faults. A hint: it cannot fail.
  void Prefault(Protection protection = Protection::kReadWrite) const;

  // Lets go of the pages, and leaves private zeros at their address for whoever still uses that.
  void Abandon() const;

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  static absl::StatusOr<Mapping> Map(size_t size, int protection, int flags, int fd);

  Mapping(void* data, size_t size) : data_(static_cast<std::byte*>(data)), size_(size) {}

  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace hetd
