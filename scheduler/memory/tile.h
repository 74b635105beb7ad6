// A rectangle of a buffer, seen as a matrix, its transpose, or the conjugate of either.
#pragma once

#include <cstdint>
#include <string>

#include "scheduler/device/element_type.h"
#include "scheduler/memory/buffer.h"
#include "scheduler/memory/rect.h"

namespace hetd::scheduler {

struct Tile {
  Buffer* buffer = nullptr;
  Rect rect;  // In the buffer's storage, whether transposed or not.
  bool transposed = false;
  bool conjugated = false;  // Only of a complex type.

  static Tile Of(Buffer& buffer) { return {&buffer, buffer.bounds()}; }

  ElementType type() const { return buffer->type(); }
  int64_t rows() const { return transposed ? rect.cols : rect.rows; }
  int64_t cols() const { return transposed ? rect.rows : rect.cols; }

  int64_t bytes() const { return rect.size() * SizeOf(type()); }

  Tile Transposed() const { return {buffer, rect, !transposed, conjugated}; }
  Tile Conjugated() const { return {buffer, rect, transposed, IsComplex(type()) && !conjugated}; }
  Tile Adjoint() const { return Transposed().Conjugated(); }

  // Parts of the tile, in its own rows and columns.
  Tile Block(int64_t row, int64_t col, int64_t row_count, int64_t col_count) const {
    Rect part{row, col, row_count, col_count};
    if (transposed) part = part.Transposed();
    part.row += rect.row;
    part.col += rect.col;
    return {buffer, part, transposed, conjugated};
  }
  Tile Rows(int64_t first, int64_t count) const { return Block(first, 0, count, cols()); }
  Tile Cols(int64_t first, int64_t count) const { return Block(0, first, rows(), count); }

  bool Overlaps(const Tile& other) const {
    return buffer == other.buffer && rect.Overlaps(other.rect);
  }

  // "a[0:64, 64:128]", in its own rows and columns.
  std::string ToString() const;
};

enum class Access : uint8_t { kRead = 1, kWrite = 2, kReadWrite = 3 };

constexpr bool Reads(Access access) { return access != Access::kWrite; }
constexpr bool Writes(Access access) { return access != Access::kRead; }

// A tile and what a task does to it. kWrite promises to set every element.
struct Operand {
  Tile tile;
  Access access = Access::kRead;
};

// Whether the order of two accesses matters.
inline bool Conflict(const Operand& a, const Operand& b) {
  return (Writes(a.access) || Writes(b.access)) && a.tile.Overlaps(b.tile);
}

}  // namespace hetd::scheduler
