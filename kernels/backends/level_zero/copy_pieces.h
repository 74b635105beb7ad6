// The division of a strided copy into pieces that Level Zero can take.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/status_macros.h"
#include "scheduler/device/device.h"

namespace hetd::level_zero {

struct StridedCopy {
  const std::byte* from;
  int64_t from_pitch;
  std::byte* to;
  int64_t to_pitch;
  scheduler::Extent extent;
};

// A region's pitches have 32 bits, and so have the offsets that drivers compute from them.
inline constexpr int64_t kLongestSpan = INT32_MAX;

// Calls `append` for each piece. One of several columns spans at most kLongestSpan at either end,
// and comes only if `regions` allows. One of a single column may have any length.
inline absl::Status ForEachPiece(const StridedCopy& copy, bool regions,
                                 absl::FunctionRef<absl::Status(const StridedCopy&)> append) {
  const auto [column_bytes, columns] = copy.extent;
  if (column_bytes == 0 || columns == 0) return absl::OkStatus();
  StridedCopy piece = copy;
  if (columns == 1 || (copy.from_pitch == column_bytes && copy.to_pitch == column_bytes)) {
    piece.extent = {column_bytes * columns, 1};
    return append(piece);
  }
  const int64_t pitch = std::max({copy.from_pitch, copy.to_pitch, column_bytes});
  const int64_t step = regions ? std::max<int64_t>(kLongestSpan / pitch, 1) : 1;
  for (int64_t first = 0; first < columns; first += step) {
    piece.from = copy.from + first * copy.from_pitch;
    piece.to = copy.to + first * copy.to_pitch;
    piece.extent.columns = std::min(step, columns - first);
    HETD_RETURN_IF_ERROR(append(piece));
  }
  return absl::OkStatus();
}

}  // namespace hetd::level_zero
