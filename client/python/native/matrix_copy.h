// Copies between matrices of any layout and floating-point type, by several threads if that pays.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hetd/tile.h"

namespace hetd::python {

// Elements in memory that somebody else owns. As in NumPy, the steps are in bytes and may be any
// numbers, and nothing need be aligned.
struct RawMatrix {
  std::byte* At(int64_t row, int64_t col) const { return data + row * row_step + col * col_step; }
  RawMatrix Transposed() const { return {data, type, cols, rows, col_step, row_step}; }
  RawMatrix Rows(int64_t count) const { return {data, type, count, cols, row_step, col_step}; }
  // Whether the elements of a row lie closer together than those of a column.
  bool IsByRows() const;

  std::byte* data;
  ElementType type;
  int64_t rows;
  int64_t cols;
  int64_t row_step;
  int64_t col_step;
};

// A triangle includes the diagonal.
enum class MatrixPart : uint8_t { kAll, kLower, kUpper };

// Sets that part of `to`, and leaves the rest. The two have one shape and do not overlap, and
// `to` is complex if `from` is.
void CopyMatrix(const RawMatrix& to, const RawMatrix& from, MatrixPart part = MatrixPart::kAll);

}  // namespace hetd::python
