// The words on one line of a Matrix Market file.
#pragma once

#include <array>
#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/formats/input_file.h"

namespace hetd::formats {

struct MatrixMarketLine {
  // Splits at white space, up to a comment.
  void Split(absl::string_view line);

  // Moves to the next line of `file` that is neither blank nor a comment. At the end of the file,
  // `count` is 0.
  absl::Status ReadFrom(InputFile& file);

  // From the first word to the last.
  absl::string_view text;
  // All words are counted, and the first ones are kept: no valid line has more.
  size_t count = 0;
  std::array<absl::string_view, 4> words;
};

}  // namespace hetd::formats
