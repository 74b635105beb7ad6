// The banner and the size line of a Matrix Market file.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/formats/input_file.h"

namespace hetd::formats {

struct MatrixMarketHeader {
  enum class Layout : uint8_t { kCoordinate, kArray };
  enum class Field : uint8_t { kReal, kInteger, kComplex, kPattern };
  enum class Symmetry : uint8_t { kGeneral, kSymmetric, kSkewSymmetric, kHermitian };

  Layout layout = Layout::kCoordinate;
  Field field = Field::kReal;
  Symmetry symmetry = Symmetry::kGeneral;
  // For the coordinate layout, the product of these may overflow.
  int64_t rows = 0;
  int64_t cols = 0;
  // How many the file stores. It is only a claim until they have been read.
  int64_t entries = 0;
};

// Whether `start`, the first bytes of a file, opens with the banner's first word.
bool HasMatrixMarketBanner(absl::string_view start);

// Leaves `file` after the size line.
absl::StatusOr<MatrixMarketHeader> ReadMatrixMarketHeader(InputFile& file);

}  // namespace hetd::formats
