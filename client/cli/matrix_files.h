// Matrix files on their way to and from buffers.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "client/cli/outputs.h"
#include "client/formats/matrix_reader.h"
#include "client/formats/matrix_writer.h"
#include "client/formats/views.h"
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

// Refuses a sparse file whose few entries would take a great deal of memory as a dense matrix.
inline absl::Status CheckWorthMakingDense(const std::string& path,
                                          const formats::MatrixHeader& header) {
  constexpr int64_t kAlwaysAllowedBytes = int64_t{256} << 20, kBytesPerEntry = int64_t{1} << 20;
  const int64_t bytes = header.rows * header.cols * 8;
  if (!header.entries || bytes <= kAlwaysAllowedBytes || bytes / kBytesPerEntry <= *header.entries)
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: as a dense matrix, %d x %d needs %s for at most %d entries, and the limit is 1 MiB for "
      "each",
      path, header.rows, header.cols, ByteCount(static_cast<double>(bytes)), *header.entries));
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
