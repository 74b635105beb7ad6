// Sole ownership of a memory mapping.
#pragma once

#include <cstddef>
#include <utility>

#include "absl/status/statusor.h"

namespace hetd {

class Mapping {
 public:
  enum class Protection { kReadOnly, kReadWrite };

  // Maps the first `size` bytes of `fd`, shared. The mapping outlives the descriptor.
  static absl::StatusOr<Mapping> Shared(int fd, size_t size, Protection protection);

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
  void Prefault() const;

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  Mapping(void* data, size_t size) : data_(static_cast<std::byte*>(data)), size_(size) {}

  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace hetd
