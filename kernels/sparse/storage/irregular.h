// The elements of a probing vector, which has no pattern that a matrix could share.
#pragma once

#include <cstdint>

namespace hetd::sparse {

// From −1 to 1, and the same on every machine.
inline double Irregular(uint64_t index) {
  uint64_t bits = (index + 1) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 31) * 0xBF58476D1CE4E5B9U;
  return static_cast<double>(bits >> 40) * 0x1p-23 - 1;
}

}  // namespace hetd::sparse
