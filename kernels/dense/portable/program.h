// The dense device code, and how its kernels divide a block among their groups.
#pragma once

#include <cstdint>
#include <string>

#include "kernels/dense/primitives/block.h"

namespace hetd::dense::portable {

// All of it, for a real or complex type.
const std::string& Source(ElementType type);

// A block cut into parts, one for each group. The work-items of a group form a patch with
// `lanes_down` rows, which steps over the part.
struct Blocking {
  static Blocking Of(const Block& block);

  int64_t blocks_down() const { return CeilDiv(rows, block_rows); }
  int64_t blocks() const { return blocks_down() * CeilDiv(cols, block_cols); }

  int64_t rows;
  int64_t cols;
  int32_t lanes_down;  // A power of two.
  int64_t block_rows;
  int64_t block_cols;
};

}  // namespace hetd::dense::portable
