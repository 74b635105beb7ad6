// PNG pictures.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/formats/output_file.h"

namespace hetd::formats {

// Rows run from the bottom up.
struct Picture {
  int64_t width = 0;
  int64_t height = 0;
  std::vector<uint8_t> samples;
};

// One sample a pixel: its grey on a white background. `accept` can refuse the width and the height
// before any pixel is decoded.
absl::StatusOr<Picture> ReadGreyPng(const std::string& path,
                                    absl::FunctionRef<absl::Status(int64_t, int64_t)> accept);

// Three samples a pixel: red, green and blue. Does not commit `file`.
absl::Status WriteColourPng(const Picture& picture, OutputFile& file);

}  // namespace hetd::formats
