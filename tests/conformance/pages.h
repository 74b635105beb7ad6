// Host arrays that start a page, as a client's large buffers do.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace hetd::conformance {

// NOLINTBEGIN(readability-identifier-naming): the standard names an allocator's members.
template <typename T>
struct PageAllocator {
  using value_type = T;
  static constexpr std::align_val_t kPage{4096};

  T* allocate(size_t count) { return static_cast<T*>(operator new(count * sizeof(T), kPage)); }
  void deallocate(T* data, size_t) { operator delete(data, kPage); }
  bool operator==(const PageAllocator&) const = default;
};
// NOLINTEND(readability-identifier-naming)

template <typename T>
using Pages = std::vector<T, PageAllocator<T>>;

}  // namespace hetd::conformance
