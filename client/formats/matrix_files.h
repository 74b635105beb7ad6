// Matrix files on their way to and from buffers.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "client/formats/matrix_writer.h"
#include "client/formats/views.h"
#include "hetd/formats/matrix.h"
#include "hetd/formats/outputs.h"
#include "hetd/view.h"

namespace hetd::formats {

// Reads the header, and refuses what no buffer can hold: no values at all.
absl::StatusOr<std::unique_ptr<MatrixReader>> OpenMatrix(const std::string& path);

// Refuses a sparse file whose few entries would take a great deal of memory as a dense matrix.
absl::Status CheckWorthMakingDense(const std::string& path, const MatrixHeader& header);

// Keeps the view open until the result goes. `rank` is as in MatrixHeader.
template <typename T>
Output MatrixOutput(std::string path, View<const T> view, int rank) {
  return {std::move(path),
          [held = std::make_shared<View<const T>>(std::move(view)), rank](OutputFile& file) {
            return WriteMatrix(AsMatrix(*held), rank, file);
          }};
}

}  // namespace hetd::formats
