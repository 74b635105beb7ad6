// Moves operands between a program's arrays and the pool.
#pragma once

#include <cstddef>
#include <cstdint>

#include "client/blas/protocol.h"

namespace hetd::blas {

// Stored by columns. Its shape and type are kept elsewhere.
struct Array {
  Array() = default;
  Array(const void* first, int64_t leading)
      : data(static_cast<std::byte*>(const_cast<void*>(first))), stride(leading) {}

  std::byte* data = nullptr;
  int64_t stride = 0;
};

// `uplo` is 'L' or 'U' for one triangle with its diagonal, and otherwise takes it all.
void Copy(const Extent& extent, char uplo, const Array& from, const Array& to);

}  // namespace hetd::blas
