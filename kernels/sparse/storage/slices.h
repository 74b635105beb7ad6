// The packed form of a sparse matrix, which only the executor knows: sliced ELLPACK, with the
// columns as offsets of 16 bits wherever that is enough.
//
// A slice is kSlice rows, padded with zeros to the length of its longest, and to at least one
// entry. A step holds the next entry of each row, so vectors and work-items read a slice's values
// in order.
#pragma once

#include <cstdint>

namespace hetd::sparse {

inline constexpr int kSlice = 16;

// A column of the table of slices. A step's columns are offsets from `min_column`: one unit of
// 16-bit ones if the slice is narrow, and otherwise two units of 32-bit ones.
struct Slice {
  static constexpr int kWords = 5, kUnitWords = 8;

  bool is_narrow() const { return max_column - min_column < 1 << 16; }
  int64_t end_step() const { return int64_t{first_step} + steps; }
  int64_t end_unit() const { return first_unit + int64_t{steps} * (is_narrow() ? 1 : 2); }

  int32_t first_step;
  int32_t first_unit;
  int32_t steps;
  int32_t min_column;
  int32_t max_column;
};

// A packed matrix on the host, row by row.
template <typename T>
struct SlicedRows {
  // Calls visit(column, value) on each entry that is not zero.
  void ForEachIn(int64_t row, const auto& visit) const {
    const Slice& slice = slices[row / kSlice];
    const int32_t* const unit = offsets + int64_t{slice.first_unit} * Slice::kUnitWords;
    const T* const first = values + int64_t{slice.first_step} * kSlice;
    const int64_t base = slice.min_column, end = int64_t{slice.steps} * kSlice;
    const bool is_narrow = slice.is_narrow();
    for (int64_t at = row % kSlice; at < end; at += kSlice) {
      if (first[at] == 0) continue;
      visit(base + (is_narrow ? reinterpret_cast<const uint16_t*>(unit)[at] : unit[at]),
            double{first[at]});
    }
  }

  int64_t rows;
  const Slice* slices;
  const int32_t* offsets;
  const T* values;
};

}  // namespace hetd::sparse
