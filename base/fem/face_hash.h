// Hashes of faces that ignore the order of their corners: the scrambled sum of the scrambled nodes.
// Where two cells share a face theirs cancel, which finds the outer faces with no table.
#pragma once

#include <array>
#include <cstdint>

namespace hetd::fem {

// One to one.
constexpr uint64_t Scramble(uint64_t bits) {
  bits = (bits + 1) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93U;
  return bits ^ bits >> 32;
}

// For each corner of a tetrahedron, that of the face without it.
inline std::array<uint64_t, 4> HashOppositeFaces(const int32_t* corners) {
  const uint64_t a = Scramble(corners[0]), b = Scramble(corners[1]), c = Scramble(corners[2]),
                 d = Scramble(corners[3]), all = a + b + c + d;
  return {Scramble(all - a), Scramble(all - b), Scramble(all - c), Scramble(all - d)};
}

}  // namespace hetd::fem
