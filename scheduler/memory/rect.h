// Rectangles of elements.
#pragma once

#include <algorithm>
#include <cstdint>

namespace hetd::scheduler {

struct Rect {
  int64_t row = 0;
  int64_t col = 0;
  int64_t rows = 0;
  int64_t cols = 0;

  int64_t end_row() const { return row + rows; }
  int64_t end_col() const { return col + cols; }
  int64_t size() const { return rows * cols; }
  bool empty() const { return rows == 0 || cols == 0; }

  Rect Transposed() const { return {col, row, cols, rows}; }

  bool Contains(const Rect& other) const {
    return row <= other.row && col <= other.col && other.end_row() <= end_row() &&
           other.end_col() <= end_col();
  }

  bool Overlaps(const Rect& other) const {
    return std::max(row, other.row) < std::min(end_row(), other.end_row()) &&
           std::max(col, other.col) < std::min(end_col(), other.end_col());
  }

  // The smallest rectangle that contains both.
  Rect Hull(const Rect& other) const {
    if (empty()) return other;
    if (other.empty()) return *this;
    const int64_t top = std::min(row, other.row);
    const int64_t left = std::min(col, other.col);
    return {top, left, std::max(end_row(), other.end_row()) - top,
            std::max(end_col(), other.end_col()) - left};
  }

  friend bool operator==(const Rect&, const Rect&) = default;
};

}  // namespace hetd::scheduler
