// The Python dictionary in a .npy header. It is parsed as text, never evaluated.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hetd::formats {

// The views point into the parsed text.
struct NpyDictionary {
  absl::string_view descr;
  bool fortran_order = false;
  // Runs of digits, which may be too long for an integer.
  std::vector<absl::string_view> shape;
};

// The message of an error is the cause alone. A structured `descr` is such an error.
absl::StatusOr<NpyDictionary> ParseNpyDictionary(absl::string_view text);

}  // namespace hetd::formats
