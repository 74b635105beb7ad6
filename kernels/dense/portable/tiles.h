// Parts of placed tiles, and their division among groups.
#pragma once

#include <cstdint>
#include <utility>

#include "scheduler/launch.h"

namespace hetd::dense::portable {

using scheduler::PlacedTile;

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The first `count` rows of `tile`, and the rest. Either may be empty.
inline std::pair<PlacedTile, PlacedTile> SplitRows(const PlacedTile& tile, int64_t count) {
  PlacedTile top = tile;
  PlacedTile bottom = tile;
  top.rows = count;
  bottom.rows -= count;
  bottom.offset += count * tile.row_stride();
  bottom.origin_row += count;
  return {top, bottom};
}

inline PlacedTile Transposed(PlacedTile tile) {
  std::swap(tile.rows, tile.cols);
  std::swap(tile.origin_row, tile.origin_col);
  tile.transposed = !tile.transposed;
  return tile;
}

inline std::pair<PlacedTile, PlacedTile> SplitColumns(const PlacedTile& tile, int64_t count) {
  const auto [left, right] = SplitRows(Transposed(tile), count);
  return {Transposed(left), Transposed(right)};
}

// Where a recursion cuts `size` > `base`: near the middle, after a multiple of `base`.
constexpr int64_t Halve(int64_t size, int64_t base) { return CeilDiv(size, 2 * base) * base; }

// A tile cut into blocks, one for each group. The work-items of a group form a patch with
// `lanes_down` rows, which steps over the block.
struct Blocking {
  int64_t rows;
  int64_t cols;
  int32_t lanes_down;  // A power of two.
  int64_t block_rows;
  int64_t block_cols;

  int64_t blocks_down() const { return CeilDiv(rows, block_rows); }
  int64_t blocks() const { return blocks_down() * CeilDiv(cols, block_cols); }
};

}  // namespace hetd::dense::portable
