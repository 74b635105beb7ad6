// The check that keeps the arithmetic on a declared size from overflowing.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "base/byte_count.h"

namespace hetd::formats {

// Why no machine holds a dense array of this shape, if so. Otherwise every extent, and the byte
// count, is below 2^62. Extents are doubles since a file may declare more than an integer holds.
inline std::optional<std::string> WhyTooLarge(absl::Span<const double> shape, int element_bytes) {
  // An empty array gets no pass, as in NumPy: its strides would overflow.
  double bytes = element_bytes;
  for (const double extent : shape) bytes *= extent == 0 ? 1 : extent;
  if (bytes < 0x1p62) return std::nullopt;
  const auto whole = [](std::string* out, double extent) {
    absl::StrAppendFormat(out, "%.17g", extent);
  };
  return absl::StrFormat("the declared size %s needs %s, more than any memory holds",
                         absl::StrJoin(shape, " x ", whole), ByteCount(bytes));
}

}  // namespace hetd::formats
