// Working memory for the host's dense kernels, in huge pages where the system grants them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/dense/primitives/block.h"

namespace hetd::dense::cpu {

// Aligned to a huge page, with undefined contents. Throws std::bad_alloc like any container.
std::shared_ptr<std::byte> AllocateHuge(int64_t bytes);

// Memory from a stack that each thread keeps, so that a task faults in no pages. Objects on one
// thread must end in the reverse of their order, and only the latest may be taken from.
class Arena {
 public:
  Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // Aligned to a cache line, with undefined contents.
  template <typename T>
  T* Take(int64_t count) {
    return reinterpret_cast<T*>(TakeBytes(count * static_cast<int64_t>(sizeof(T))));
  }
  Block TakeBlock(ElementType type, int64_t rows, int64_t cols) {
    return {.type = type,
            .rows = rows,
            .cols = cols,
            .col_stride = rows,
            .host = TakeBytes(rows * cols * SizeOf(type))};
  }

 private:
  struct Stack;

  std::byte* TakeBytes(int64_t bytes);

  Stack& stack_;
  size_t chunk_;  // Where the stack stood before.
  int64_t used_;
};

}  // namespace hetd::dense::cpu
