// Writes a dense matrix as .mtx or .npy, whichever the output's name ends in.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/formats/output_file.h"
#include "hetd/formats/strided_matrix.h"

namespace hetd::formats {

// CheckOutputPath, and a known extension. For use before computing anything.
absl::Status CheckMatrixOutputPath(const std::string& path);

// Does not commit `file`. `rank` is as in MatrixHeader: 1 needs one column, and 0 one element. It
// sets the shape of a .npy array; a .mtx file always holds a matrix. Both read back exactly.
absl::Status WriteMatrix(const MatrixSource& matrix, int rank, OutputFile& file);

}  // namespace hetd::formats
