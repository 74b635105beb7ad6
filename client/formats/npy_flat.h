// A .npy array of any rank, as its elements in C order with no conversion of their type.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "client/formats/input_file.h"
#include "client/formats/npy_header.h"
#include "client/formats/output_file.h"

namespace hetd::formats {

// Reads what follows the header into `elements`, of header.data_bytes(), in this machine's byte
// order.
absl::Status ReadFlat(InputFile& file, const NpyHeader& header, absl::Span<char> elements);

// Takes the type and the shape from `header`. Does not commit `file`.
absl::Status WriteFlat(NpyHeader header, absl::string_view elements, OutputFile& file);

// Reverses each `width` bytes.
void SwapBytes(absl::Span<char> bytes, int width);

}  // namespace hetd::formats
