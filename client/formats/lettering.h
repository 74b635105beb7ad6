// Text in a picture, in a typeface that is part of the program.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// NOLINTBEGIN(readability-identifier-naming): FreeType names them.
struct FT_LibraryRec_;
struct FT_FaceRec_;
// NOLINTEND(readability-identifier-naming)

namespace hetd::formats {

class Lettering {
 public:
  // Pixels from the start of the baseline, with y upward.
  struct Dot {
    int x, y;
    uint8_t cover;
  };
  struct Line {
    int width = 0;
    std::vector<Dot> dots;
  };

  static absl::StatusOr<Lettering> Create();

  // `text` is UTF-8, and `size` in pixels.
  Line Set(absl::string_view text, int size) const;

 private:
  Lettering() = default;

  std::shared_ptr<FT_LibraryRec_> library_;
  FT_FaceRec_* face_ = nullptr;  // The library owns it.
};

}  // namespace hetd::formats
