// A sparse matrix as scipy.sparse.save_npz stores it: CSR, CSC, BSR, COO or DIA.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/formats/input_file.h"
#include "hetd/formats/matrix.h"

namespace hetd::formats {

// `file` is as InputFile::OpenPacked left it.
bool IsSparseNpz(const InputFile& file);

// Reads all its arrays, and checks every index.
absl::StatusOr<std::unique_ptr<MatrixReader>> ReadSparseNpz(InputFile file);

}  // namespace hetd::formats
