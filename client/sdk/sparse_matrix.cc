// Packs a matrix into slices, as kernels/sparse/tasks.h reads them.
#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/sdk/matrix_survey.h"
#include "client/sdk/sliced_rows.h"
#include "hetd/sparse.h"

namespace hetd {
namespace {

using internal::kSlice;
using internal::kUnitWords;
using enum internal::MatrixBuffer;
using enum internal::SliceWord;

constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max();

// The rows of one slice at a time.
class SliceReader {
 public:
  SliceReader(SparseMatrix::Rows source, int64_t row_count, int64_t cols, ElementType type)
      : source_(source),
        row_count_(row_count),
        cols_(cols),
        largest_(type == ElementType::kF32 ? std::numeric_limits<float>::max()
                                           : std::numeric_limits<double>::max()) {}

  absl::Status Read(int64_t slice) {
    steps = 1;
    least = cols_;
    most = 0;
    for (int lane = 0; lane < kSlice; ++lane) {
      const int64_t row = slice * kSlice + lane;
      rows[lane].clear();
      if (row < row_count_) source_(row, rows[lane]);
      steps = std::max(steps, std::ssize(rows[lane]));
      for (const auto& [column, value] : rows[lane]) {
        if (column < 0 || column >= cols_ || !(std::abs(value) <= largest_)) [[unlikely]] {
          return Refusal(row, column, value);
        }
        least = std::min(least, column);
        most = std::max(most, column);
        ++entries;
      }
    }
    if (least > most) least = most = std::min(slice * kSlice, cols_ - 1);
    return absl::OkStatus();
  }

  bool is_narrow() const { return most - least < 1 << 16; }
  int64_t units() const { return steps * (is_narrow() ? 1 : 2); }

  std::vector<SparseEntry> rows[kSlice];
  int64_t steps = 0, least = 0, most = 0;
  int64_t entries = 0;  // In all slices so far.

 private:
  absl::Status Refusal(int64_t row, int64_t column, double value) const {
    return absl::InvalidArgumentError(absl::StrFormat(
        "entry %d, in row %d: %s", entries, row,
        column < 0 || column >= cols_
            ? absl::StrFormat("the column %d is not from 0 to %d", column, cols_ - 1)
            : absl::StrFormat("the value %g is not finite in the matrix's type", value)));
  }

  const SparseMatrix::Rows source_;
  const int64_t row_count_, cols_;
  const double largest_;
};

// Padding repeats a row's last column, which is in the cache already.
template <typename Offset, typename T>
void Interleave(const SliceReader& slice, Offset* offsets, T* values) {
  for (int lane = 0; lane < kSlice; ++lane) {
    SparseEntry entry = {slice.least, 0};
    for (int64_t step = 0; step < slice.steps; ++step) {
      entry = step < std::ssize(slice.rows[lane]) ? slice.rows[lane][step]
                                                  : SparseEntry{entry.column, 0};
      offsets[step * kSlice + lane] = static_cast<Offset>(entry.column - slice.least);
      values[step * kSlice + lane] = static_cast<T>(entry.value);
    }
  }
}

// Calls on_diagonal(row, its inverse) on each row. Fills `survey`, unless that is null.
template <typename T>
absl::Status Pack(SliceReader reader, const View<int32_t>& table,
                  const std::vector<Buffer>& buffers,
                  absl::FunctionRef<void(int64_t, double)> on_diagonal,
                  internal::MatrixSurvey* survey) {
  HETD_ASSIGN_OR_RETURN(const View<int32_t> offsets, buffers[kOffsets].Overwrite<int32_t>());
  HETD_ASSIGN_OR_RETURN(const View<T> values, buffers[kValues].Overwrite<T>());
  HETD_ASSIGN_OR_RETURN(const View<T> inverses, buffers[kDiagonal].Overwrite<T>());
  for (int64_t i = 0; i < table.cols(); ++i) {
    HETD_RETURN_IF_ERROR(reader.Read(i));
    if (reader.steps != table(kSteps, i) || reader.least != table(kLeast, i) ||
        reader.most != table(kMost, i)) {
      return absl::InvalidArgumentError("the rows changed while they were being read");
    }
    int32_t* const unit = &offsets(0, table(kFirstUnit, i));
    T* const first = &values(0, table(kFirstStep, i));
    if (reader.is_narrow()) {
      Interleave(reader, reinterpret_cast<uint16_t*>(unit), first);
    } else {
      Interleave(reader, unit, first);
    }
    for (int64_t row = i * kSlice; row < std::min((i + 1) * kSlice, inverses.rows()); ++row) {
      double diagonal = 0;
      for (const auto& [column, value] : reader.rows[row % kSlice])
        diagonal += column == row ? value : 0;
      on_diagonal(row, inverses(row) = static_cast<T>(1 / diagonal));
    }
  }
  if (survey != nullptr) {
    *survey = Survey(
        internal::SlicedRows<T>{inverses.rows(), table.data(), offsets.data(), values.data()});
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SparseMatrix::CheckStarts(int64_t rows, absl::FunctionRef<int64_t(int64_t)> start,
                                       int64_t columns, int64_t values) {
  if (columns != values) {
    return absl::InvalidArgumentError(
        absl::StrFormat("there are %d columns for %d values", columns, values));
  }
  for (int64_t row = 0; row <= rows; ++row) {
    const int64_t least = row == rows ? values : row == 0 ? 0 : start(row - 1);
    const int64_t most = row == 0 ? 0 : values;
    if (start(row) >= least && start(row) <= most) continue;
    return absl::InvalidArgumentError(absl::StrFormat("starts[%d] is %d, and must be from %d to %d",
                                                      row, start(row), least, most));
  }
  return absl::OkStatus();
}

absl::StatusOr<SparseMatrix> SparseMatrix::Create(const Job& job, ElementType type, int64_t rows,
                                                  int64_t cols, Rows source) {
  if (std::min(rows, cols) < 1 || std::max(rows, cols) > kMaxIndex ||
      (type != ElementType::kF32 && type != ElementType::kF64)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("a sparse matrix holds f32 or f64, and has from 1 to 2^31 - 1 rows and "
                        "columns; this is %d x %d",
                        rows, cols));
  }
  const int64_t slices = (rows - 1) / kSlice + 1;
  HETD_ASSIGN_OR_RETURN(const Buffer diagonal,
                        job.CreateBuffer({type, rows, 1, {.name = "diagonal"}}));
  HETD_ASSIGN_OR_RETURN(const Buffer table_buffer,
                        job.CreateMatrix<int32_t>(kSliceWords, slices, {.name = "slices"}));
  HETD_ASSIGN_OR_RETURN(const View<int32_t> table, table_buffer.Overwrite<int32_t>());
  SliceReader reader(source, rows, cols, type);
  int64_t steps = 0, units = 0;
  for (int64_t i = 0; i < slices; ++i) {
    HETD_RETURN_IF_ERROR(reader.Read(i));
    std::ranges::copy(std::array{steps, units, reader.steps, reader.least, reader.most},
                      &table(0, i));
    steps += reader.steps;
    units += reader.units();
    if (units > kMaxIndex) return absl::OutOfRangeError("the matrix has over 2^34 entries");
  }
  HETD_ASSIGN_OR_RETURN(const Buffer values,
                        job.CreateBuffer({type, kSlice, steps, {.name = "values"}}));
  HETD_ASSIGN_OR_RETURN(const Buffer offsets,
                        job.CreateMatrix<int32_t>(kUnitWords, units, {.name = "offsets"}));

  SparseMatrix matrix;
  matrix.buffers_ = {table_buffer, offsets, values, diagonal};
  matrix.rows_ = rows;
  matrix.cols_ = cols;
  matrix.entries_ = reader.entries;
  const auto survey = std::make_shared<internal::MatrixSurvey>();
  matrix.survey_ = survey;
  const auto note = [&](int64_t row, double inverse) {
    if (!matrix.singular_row_ && !std::isfinite(inverse)) matrix.singular_row_ = row;
    if (!matrix.indefinite_row_ && inverse < 0) matrix.indefinite_row_ = row;
  };
  HETD_RETURN_IF_ERROR((type == ElementType::kF32
                            ? Pack<float>
                            : Pack<double>)({source, rows, cols, type}, table, matrix.buffers_,
                                            note, rows == cols ? survey.get() : nullptr));
  return matrix;
}

int64_t SparseMatrix::bytes() const {
  const auto size = [&](internal::MatrixBuffer at) {
    return buffers_[at].rows() * buffers_[at].cols();
  };
  return 4 * (size(kSlices) + size(kOffsets)) +
         (type() == ElementType::kF32 ? 4 : 8) * size(kValues);
}

std::optional<double> SparseMatrix::contrast() const {
  return survey_->is_singular() ? HUGE_VAL : survey_->contrast;
}

Task SparseMatrix::Multiply(const Tile& x, const Tile& y) const {
  return {"spmv", {{buffers_[kSlices]}, {buffers_[kOffsets]}, {buffers_[kValues]}, {x}, {y}}};
}

}  // namespace hetd
