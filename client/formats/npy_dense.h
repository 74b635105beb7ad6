// Reads the elements of a .npy file into a dense matrix.
#pragma once

#include "absl/status/status.h"
#include "client/formats/input_file.h"
#include "client/formats/matrix_reader.h"
#include "client/formats/npy_header.h"

namespace hetd::formats {

// As MatrixReader::Read. `file` is at the first element of an array that is not complex and has at
// most two dimensions, and `destination` has its size.
absl::Status ReadDense(InputFile& file, const NpyHeader& header,
                       const MatrixDestination& destination, const ReadOptions& options);

}  // namespace hetd::formats
