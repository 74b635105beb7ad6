// The layout of a SparseMatrix's buffers, as kernels/sparse/tasks.h reads them.
#pragma once

#include <cstdint>

namespace hetd::internal {

inline constexpr int kSlice = 16, kUnitWords = 8;
enum MatrixBuffer : uint8_t { kSlices, kOffsets, kValues, kDiagonal };
enum SliceWord : uint8_t { kFirstStep, kFirstUnit, kSteps, kLeast, kMost, kSliceWords };

// A square matrix, in views that its user keeps open.
template <typename T>
struct SlicedRows {
  // Calls visit(column, value) on each entry that is not zero.
  void ForEachIn(int64_t row, const auto& visit) const {
    const int32_t* const slice = table + row / kSlice * kSliceWords;
    const int32_t* const unit = offsets + int64_t{slice[kFirstUnit]} * kUnitWords;
    const T* const first = values + int64_t{slice[kFirstStep]} * kSlice;
    const int64_t least = slice[kLeast], end = int64_t{slice[kSteps]} * kSlice;
    const bool is_narrow = slice[kMost] - least < 1 << 16;
    for (int64_t at = row % kSlice; at < end; at += kSlice) {
      if (first[at] == 0) continue;
      visit(least + (is_narrow ? reinterpret_cast<const uint16_t*>(unit)[at] : unit[at]),
            double{first[at]});
    }
  }

  int64_t rows;
  const int32_t* table;
  const int32_t* offsets;
  const T* values;
};

}  // namespace hetd::internal
