#include "client/formats/matrix_files.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/byte_count.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "hetd/job.h"

namespace hetd::formats {

absl::StatusOr<std::unique_ptr<MatrixReader>> OpenMatrix(const std::string& path) {
  HETD_ASSIGN_OR_RETURN(auto file, MatrixReader::Open(path));
  const MatrixHeader& header = file->header();
  if (header.rows == 0 || header.cols == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": the matrix is empty (", header.rows, " x ", header.cols, ")"));
  }
  return file;
}

absl::Status CheckWorthMakingDense(const std::string& path, const MatrixHeader& header) {
  constexpr int64_t kAlwaysAllowedBytes = int64_t{256} << 20, kBytesPerEntry = int64_t{1} << 20;
  const int64_t bytes = header.rows * header.cols * 8;
  if (!header.entries || bytes <= kAlwaysAllowedBytes || bytes / kBytesPerEntry <= *header.entries)
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: as a dense matrix, %d x %d needs %s for at most %d entries, and the limit is 1 MiB for "
      "each",
      path, header.rows, header.cols, ByteCount(static_cast<double>(bytes)), *header.entries));
}

absl::StatusOr<Buffer> ReadMatrix(const Job& job, const std::string& path,
                                  std::optional<ElementType> type) {
  HETD_ASSIGN_OR_RETURN(const auto file, OpenMatrix(path));
  const MatrixHeader& header = file->header();
  HETD_RETURN_IF_ERROR(CheckWorthMakingDense(path, header));
  const ElementType usual = header.is_complex() ? ElementType::kComplexF64 : ElementType::kF64;
  absl::StatusOr<Buffer> buffer =
      job.CreateBuffer({type.value_or(usual), header.rows, header.cols});
  HETD_RETURN_IF_ERROR(WithContext(path, buffer.status()));
  HETD_RETURN_IF_ERROR(WithElementType(buffer->type(), [&]<typename T>(T) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const View<T> view, buffer->Overwrite<T>());
    return file->Read(AsMatrix(view));
  }));
  return buffer;
}

Output MatrixOutput(std::string path, const MatrixSource& matrix, int rank) {
  return {std::move(path), [=](OutputFile& file) { return WriteMatrix(matrix, rank, file); }};
}

absl::Status WriteMatrix(const std::string& path, const Buffer& buffer, int rank) {
  return WithElementType(buffer.type(), [&]<typename T>(T) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const View<const T> view, buffer.Read<T>());
    return WriteOutputs({MatrixOutput(path, AsMatrix(view), rank)});
  });
}

}  // namespace hetd::formats
