// The stride that suits a matrix in the caches.
#pragma once

#include <cstdint>

#include "base/rounding.h"

namespace hetd {

// In elements: whole cache lines, and an odd number of them, so that a row's elements spread over
// the cache's sets.
constexpr int64_t PaddedStride(int64_t rows, int64_t element_bytes) {
  const int64_t line = 64 / element_bytes;
  return (CeilDiv(rows, line) | 1) * line;
}

}  // namespace hetd
