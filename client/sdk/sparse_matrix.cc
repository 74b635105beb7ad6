// Sends a matrix to the executor as plain CSR. It is checked and packed there.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/sdk/prepared.h"
#include "hetd/operations/sparse.h"
#include "hetd/sparse.h"

namespace hetd {
namespace {

// Writes what a function gives for each row into buffers, which a first pass has sized.
class RowWriter {
 public:
  RowWriter(const Job& job, ElementType type, int64_t rows, SparseMatrix::Rows source)
      : job_(job), is_f32_(type == ElementType::kF32), rows_(rows), source_(source) {
    for (int64_t row = 0; row < rows_; ++row) {
      entries_ += std::ssize(Read(row));
      is_narrow_ = is_narrow_ && RowIsNarrow();
    }
  }

  // An entry that the narrow types cannot hold goes as it is, for the executor to refuse.
  absl::Status Write() {
    if (!is_narrow_) return WriteAs<int64_t, int64_t, double>();
    if (std::in_range<int32_t>(entries_))
      return is_f32_ ? WriteAs<int32_t, int32_t, float>() : WriteAs<int32_t, int32_t, double>();
    return is_f32_ ? WriteAs<int64_t, int32_t, float>() : WriteAs<int64_t, int32_t, double>();
  }

  std::optional<Buffer> starts, columns, values;

 private:
  const std::vector<SparseEntry>& Read(int64_t row) {
    row_.clear();
    source_(row, row_);
    return row_;
  }

  bool RowIsNarrow() const {
    return std::ranges::all_of(row_, [&](const SparseEntry& entry) {
      return std::in_range<int32_t>(entry.column) &&
             !(is_f32_ && std::abs(entry.value) > std::numeric_limits<float>::max());
    });
  }

  template <typename T>
  absl::StatusOr<View<T>> Create(const char* name, int64_t size, std::optional<Buffer>& buffer) {
    HETD_ASSIGN_OR_RETURN(buffer, job_.CreateVector<T>(size, {.name = name}));
    return buffer->Overwrite<T>();
  }

  template <typename Start, typename Index, typename Real>
  absl::Status WriteAs() {
    HETD_ASSIGN_OR_RETURN(const View<Start> to_starts, Create<Start>("starts", rows_ + 1, starts));
    to_starts(0) = 0;
    if (entries_ == 0) return absl::OkStatus();
    HETD_ASSIGN_OR_RETURN(const View<Index> to_columns,
                          Create<Index>("columns", entries_, columns));
    HETD_ASSIGN_OR_RETURN(const View<Real> to_values, Create<Real>("values", entries_, values));
    Index* column = to_columns.data();
    Real* value = to_values.data();
    int64_t row = 0, written = 0;
    for (; row < rows_; ++row) {
      written += std::ssize(Read(row));
      if (written > entries_ || (is_narrow_ && !RowIsNarrow())) break;
      to_starts(row + 1) = static_cast<Start>(written);
      for (const SparseEntry& entry : row_) {
        *column++ = static_cast<Index>(entry.column);
        *value++ = static_cast<Real>(entry.value);
      }
    }
    if (row == rows_ && written == entries_) return absl::OkStatus();
    return absl::InvalidArgumentError("the rows changed while they were being read");
  }

  const Job& job_;
  const bool is_f32_;
  const int64_t rows_;
  const SparseMatrix::Rows source_;
  std::vector<SparseEntry> row_;
  int64_t entries_ = 0;
  bool is_narrow_ = true;  // Every column fits an i32, and every value the matrix's type.
};

}  // namespace

// The executor would refuse the same, but only after all the rows had been read and sent.
absl::Status SparseMatrix::CheckSize(ElementType type, bool has_complex_values, int64_t rows,
                                     int64_t cols) {
  if (has_complex_values !=
      (type == ElementType::kComplexF32 || type == ElementType::kComplexF64)) {
    return absl::InvalidArgumentError(absl::StrFormat("the values are %s, and the type is %s",
                                                      has_complex_values ? "complex" : "real",
                                                      NameOf(type)));
  }
  if (std::min(rows, cols) >= 1 && std::in_range<int32_t>(std::max(rows, cols)) &&
      (type == ElementType::kF32 || type == ElementType::kF64 || has_complex_values)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "a sparse matrix holds floating-point numbers, and has from 1 to 2^31 - 1 rows and "
      "columns; this is %d x %d",
      rows, cols));
}

absl::StatusOr<SparseMatrix> SparseMatrix::Create(const Job& job, ElementType type, int64_t rows,
                                                  int64_t cols, Rows source) {
  HETD_RETURN_IF_ERROR(CheckSize(type, /*has_complex_values=*/false, rows, cols));
  RowWriter writer(job, type, rows, source);
  HETD_RETURN_IF_ERROR(writer.Write());
  return Pack(job, type, cols, {writer.starts, writer.columns, writer.values});
}

absl::StatusOr<SparseMatrix> SparseMatrix::Pack(const Job& job, ElementType type, int64_t cols,
                                                const Arrays& arrays) {
  HETD_ASSIGN_OR_RETURN(Buffer handle, job.CreateBuffer(internal::HandleSpec("matrix")));
  const bool is_single = type == ElementType::kF32 || type == ElementType::kComplexF32;
  const Run run = job.Submit(
      PackCsr(handle, *arrays.starts, arrays.columns, arrays.values, cols, is_single ? 32 : 64));
  HETD_RETURN_IF_ERROR(run.Wait());
  const RunReport report = run.report();
  SparseMatrix matrix(std::move(handle));
  matrix.type_ = type;
  matrix.rows_ = arrays.starts->rows() - 1;
  matrix.cols_ = cols;
  matrix.entries_ = arrays.values ? arrays.values->rows() : 0;
  matrix.bytes_ = report.integer_results.at("matrix.bytes");
  if (const auto found = report.results.find("matrix.contrast"); found != report.results.end())
    matrix.contrast_ = found->second;
  return matrix;
}

Task SparseMatrix::Multiply(const Tile& x, const Tile& y) const { return Spmv(handle_, x, y); }

}  // namespace hetd
