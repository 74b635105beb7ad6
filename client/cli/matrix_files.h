// Matrix files on their way to and from buffers.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/cli/outputs.h"
#include "client/cli/views.h"
#include "client/formats/matrix_reader.h"
#include "client/formats/matrix_writer.h"
#include "hetd/view.h"

namespace hetd::cli {

// Reads the header, and refuses what no buffer can hold: no values at all.
inline absl::StatusOr<std::unique_ptr<formats::MatrixReader>> OpenMatrix(const std::string& path) {
  HETD_ASSIGN_OR_RETURN(auto file, formats::MatrixReader::Open(path));
  const formats::MatrixHeader& header = file->header();
  if (header.rows == 0 || header.cols == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": the matrix is empty (", header.rows, " x ", header.cols, ")"));
  }
  return file;
}

// Keeps the view open until the result goes. `rank` is as in formats::MatrixHeader.
template <typename T>
Output MatrixOutput(std::string path, View<const T> view, int rank) {
  return {std::move(path), [held = std::make_shared<View<const T>>(std::move(view)),
                            rank](formats::OutputFile& file) {
            return formats::WriteMatrix(AsMatrix(*held), rank, file);
          }};
}

}  // namespace hetd::cli
