// The packed form of a sparse matrix, which only the executor knows: sliced ELLPACK, with the
// columns as offsets of 16 bits wherever that is enough.
//
// A slice is kSlice rows, padded with zeros to the length of its longest, and to at least one
// entry. A step holds the next entry of each row, so vectors and work-items read a slice's values
// in order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "absl/types/span.h"
#include "base/rounding.h"
#include "kernels/prepared/parallel.h"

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

// Places each slice after the one before. Returns false if they have over 2³⁴ entries.
inline bool LayOut(absl::Span<Slice> slices) {
  int64_t steps = 0, units = 0;
  for (Slice& slice : slices) {
    slice.first_step = static_cast<int32_t>(steps);
    slice.first_unit = static_cast<int32_t>(units);
    steps = slice.end_step();
    units = slice.end_unit();
    if (units >= std::numeric_limits<int32_t>::max()) return false;
  }
  return true;
}

// A packed matrix on the host, row by row.
template <typename T>
struct SlicedRows {
  // The entries, with the padding.
  int64_t stored() const { return slices[(rows - 1) / kSlice].end_step() * kSlice; }
  // So many rows are whole slices, and about 100 µs of work if each entry takes a few operations.
  int64_t grain() const { return RoundUp(prepared::kChunkElements * rows / stored() + 1, kSlice); }

  // Returns use(slice, offsets, values), where the row's entries lie kSlice apart.
  [[gnu::always_inline]] auto WithRow(int64_t row, const auto& use) const {
    const Slice& slice = slices[static_cast<uint64_t>(row) / kSlice];
    const int32_t* const unit = offsets + int64_t{slice.first_unit} * Slice::kUnitWords;
    const int64_t lane = static_cast<uint64_t>(row) % kSlice;
    const T* const first = values + int64_t{slice.first_step} * kSlice + lane;
    return slice.is_narrow() ? use(slice, reinterpret_cast<const uint16_t*>(unit) + lane, first)
                             : use(slice, unit + lane, first);
  }
  int32_t ColumnAt(int64_t row, int64_t step) const {
    return WithRow(row, [&](const Slice& slice, const auto* own, const T*) {
      return slice.min_column + own[step * kSlice];
    });
  }
  // Calls visit(column, value) on each entry that is not zero.
  void ForEachIn(int64_t row, const auto& visit) const {
    WithRow(row, [&](Slice slice, const auto* own, const T* first) {
      for (int64_t at = 0; at < int64_t{slice.steps} * kSlice; at += kSlice) {
        if (first[at] != 0) visit(slice.min_column + own[at], double{first[at]});
      }
    });
  }

  int64_t rows;
  const Slice* slices;
  const int32_t* offsets;
  const T* values;
};

}  // namespace hetd::sparse
