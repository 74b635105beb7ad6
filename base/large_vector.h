// A vector for the large arrays that parallel loops fill.
//
// Its elements start undefined, so that resizing touches no page. The threads that fill it take the
// page faults, and each gets pages on its own NUMA node. They are huge pages where Linux has them.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <vector>

#include "base/mapping.h"

namespace hetd {

// NOLINTBEGIN(readability-identifier-naming): the standard library fixes the names.
template <typename T>
struct LargeAllocator {
  using value_type = T;

  LargeAllocator() = default;
  template <typename U>
  explicit LargeAllocator(const LargeAllocator<U>&) {}

  T* allocate(size_t count) {
    if (!IsLarge(count)) return std::allocator<T>().allocate(count);
    void* const data = ::operator new(count * sizeof(T), std::align_val_t{Mapping::kHugePage});
    madvise(data, count * sizeof(T), MADV_HUGEPAGE);
    return static_cast<T*>(data);
  }
  void deallocate(T* data, size_t count) {
    if (IsLarge(count)) {
      ::operator delete(data, std::align_val_t{Mapping::kHugePage});
    } else {
      std::allocator<T>().deallocate(data, count);
    }
  }
  void construct(T* element) { ::new (static_cast<void*>(element)) T; }

  static bool IsLarge(size_t count) { return count * sizeof(T) >= Mapping::kHugePage; }
  bool operator==(const LargeAllocator&) const = default;
};
// NOLINTEND(readability-identifier-naming)

template <typename T>
using LargeVector = std::vector<T, LargeAllocator<T>>;

// Makes room for so many more elements in a plain vector. The first touch of each small page would
// take longer than filling it.
template <typename T>
void ReserveMore(std::vector<T>& vector, size_t more) {
  if (vector.size() + more <= vector.capacity()) return;
  vector.reserve(std::max(vector.size() + more, 2 * vector.size()));
  const auto first = reinterpret_cast<uintptr_t>(vector.data());
  const size_t bytes = vector.capacity() * sizeof(T), skipped = -first % Mapping::kHugePage;
  if (bytes >= skipped + Mapping::kHugePage)
    madvise(reinterpret_cast<std::byte*>(vector.data()) + skipped, bytes - skipped, MADV_HUGEPAGE);
}

}  // namespace hetd
