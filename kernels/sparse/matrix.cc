#include "kernels/sparse/matrix.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/rounding.h"
#include "base/status_macros.h"
#include "kernels/prepared/handle.h"
#include "kernels/prepared/host_steps.h"

namespace hetd::sparse {
namespace {

using prepared::ElementsOf;
using scheduler::ElementType;

constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max();
// A chunk of the team's work. It takes tens of microseconds, even with one entry in a row.
constexpr int64_t kSlicesInChunk = 256;

int64_t LengthOf(const auto& array) {
  return std::visit([](auto span) { return std::ssize(span); }, array);
}

// The client can write to the element at any moment, so the compiler must not load it again after
// it has been checked.
template <typename T>
T LoadOnce(const T& element) {
  return static_cast<const volatile T&>(element);
}

absl::Status RowsChanged() {
  return absl::InvalidArgumentError("the rows changed while they were being read");
}

}  // namespace

absl::Status RefuseEntryCount(int64_t columns, int64_t values) {
  return absl::InvalidArgumentError(
      absl::StrFormat("there are %d columns for %d values", columns, values));
}

absl::Status RefuseStart(int64_t row, int64_t start, int64_t min, int64_t max) {
  return absl::InvalidArgumentError(
      absl::StrFormat("starts[%d] is %d, and must be from %d to %d", row, start, min, max));
}

absl::Status RefuseColumn(int64_t at, int64_t row, int64_t column, int64_t cols) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "entry %d, in row %d: the column %d is not from 0 to %d", at, row, column, cols - 1));
}

absl::Status RefuseValue(int64_t at, int64_t row, double value) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "entry %d, in row %d: the value %g is not finite in the matrix's type", at, row, value));
}

// One pass over the columns sizes the slices, and a second over the entries fills them. The second
// takes nothing on trust from the first.
class Packer {
 public:
  Packer(const Csr& csr, scheduler::Team& team, Matrix& matrix)
      : csr_(csr),
        team_(team),
        matrix_(matrix),
        rows_(LengthOf(csr.starts) - 1),
        entries_(LengthOf(csr.values)) {}

  absl::Status Pack(ElementType type) {
    HETD_RETURN_IF_ERROR(CheckSizes(type));
    matrix_.cols_ = csr_.cols;
    HETD_ASSIGN_OR_RETURN(matrix_.slices_,
                          prepared::Allocate(team_.lease(), "slices", ElementType::kI32,
                                             Slice::kWords, CeilDiv(rows_, kSlice)));
    slices_ = {ElementsOf<Slice>(matrix_.slices()).data(),
               static_cast<size_t>(matrix_.slices().cols())};
    HETD_RETURN_IF_ERROR(ForEachSlice([&](int64_t slice) { return Measure(slice); }));
    HETD_RETURN_IF_ERROR(MakeRoom(type));
    return type == ElementType::kF32 ? FillAll<float>() : FillAll<double>();
  }

 private:
  // Where a slice's rows begin and end. Those past the matrix's last are empty.
  using Starts = std::array<int64_t, kSlice + 1>;

  absl::Status CheckSizes(ElementType type) const {
    if (LengthOf(csr_.columns) != entries_)
      return RefuseEntryCount(LengthOf(csr_.columns), entries_);
    if (IsReal(type) && std::min(rows_, csr_.cols) > 0 && std::max(rows_, csr_.cols) <= kMaxIndex)
      return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrFormat(
        "a sparse matrix holds floating-point numbers, and has from 1 to 2^31 - 1 rows and "
        "columns; this is %d x %d",
        rows_, csr_.cols));
  }

  // Of several failures, it returns that of the first slice.
  absl::Status ForEachSlice(absl::FunctionRef<absl::Status(int64_t)> visit) {
    const int64_t count = std::ssize(slices_);
    std::vector<absl::Status> failures(CeilDiv(count, kSlicesInChunk));
    const auto visit_chunks = [&](int64_t first, int64_t end) {
      for (int64_t i = first * kSlicesInChunk; i < std::min(end * kSlicesInChunk, count); ++i) {
        absl::Status& failure = failures[i / kSlicesInChunk];
        if (failure.ok()) failure.Update(visit(i));
      }
    };
    absl::Status status = team_.Share(std::ssize(failures), visit_chunks);
    for (const absl::Status& failure : failures) status.Update(failure);
    return status;
  }

  absl::Status ReadStarts(int64_t slice, Starts& starts) const {
    for (int lane = 0; lane <= kSlice; ++lane) {
      const int64_t row = std::min(slice * kSlice + lane, rows_);
      starts[lane] =
          std::visit([&](auto all) -> int64_t { return LoadOnce(all[row]); }, csr_.starts);
      const int64_t min = row == rows_ ? entries_ : lane == 0 ? 0 : starts[lane - 1];
      const int64_t max = row == 0 ? 0 : entries_;
      if (starts[lane] < min || starts[lane] > max) return RefuseStart(row, starts[lane], min, max);
    }
    return absl::OkStatus();
  }

  // A column out of range is left for Fill to report, so that the first bad entry is the one named.
  absl::Status Measure(int64_t index) {
    Starts starts;
    HETD_RETURN_IF_ERROR(ReadStarts(index, starts));
    int64_t steps = 1, min = index * kSlice, max = min;
    for (int lane = 0; lane < kSlice; ++lane)
      steps = std::max(steps, starts[lane + 1] - starts[lane]);
    const auto find_range = [&](auto columns) {
      min = max = columns[starts.front()];
      for (int64_t at = starts.front(); at < starts.back(); ++at) {
        const int64_t column = columns[at];
        min = std::min(min, column);
        max = std::max(max, column);
      }
    };
    if (starts.back() > starts.front()) std::visit(find_range, csr_.columns);
    min = std::clamp<int64_t>(min, 0, csr_.cols - 1);
    slices_[index] = {.steps = static_cast<int32_t>(std::min(steps, kMaxIndex)),
                      .min_column = static_cast<int32_t>(min),
                      .max_column = static_cast<int32_t>(std::clamp(max, min, csr_.cols - 1))};
    return absl::OkStatus();
  }

  absl::Status MakeRoom(ElementType type) {
    if (!LayOut(slices_)) return absl::OutOfRangeError("the matrix has over 2^34 entries");
    const int64_t steps = slices_.back().end_step(), units = slices_.back().end_unit();
    HETD_ASSIGN_OR_RETURN(matrix_.values_,
                          prepared::Allocate(team_.lease(), "values", type, kSlice, steps));
    HETD_ASSIGN_OR_RETURN(
        matrix_.offsets_,
        prepared::Allocate(team_.lease(), "offsets", ElementType::kI32, Slice::kUnitWords, units));
    HETD_ASSIGN_OR_RETURN(matrix_.inverse_diagonal_,
                          prepared::Allocate(team_.lease(), "diagonal", type, rows_));
    return absl::OkStatus();
  }

  template <typename T>
  absl::Status FillAll() {
    int32_t* const offsets = ElementsOf<int32_t>(matrix_.offsets()).data();
    const auto fill_from = [&](auto columns, auto values) {
      return ForEachSlice([&](int64_t index) {
        int32_t* const unit = offsets + int64_t{slices_[index].first_unit} * Slice::kUnitWords;
        return slices_[index].is_narrow() ? Fill<T>(index, columns.data(), values.data(),
                                                    reinterpret_cast<uint16_t*>(unit))
                                          : Fill<T>(index, columns.data(), values.data(), unit);
      });
    };
    HETD_RETURN_IF_ERROR(std::visit(fill_from, csr_.columns, csr_.values));
    const absl::Span<const T> inverses = ElementsOf<const T>(matrix_.inverse_diagonal());
    for (int64_t row = rows_ - 1; row >= 0; --row) {
      if (!std::isfinite(inverses[row])) matrix_.zero_diagonal_ = row;
      if (inverses[row] < 0) matrix_.negative_diagonal_ = row;
    }
    if (rows_ != csr_.cols) return absl::OkStatus();
    HETD_ASSIGN_OR_RETURN(matrix_.survey_, TakeSurvey(matrix_.AsRows<T>(), team_));
    return absl::OkStatus();
  }

  template <typename T, typename Index, typename Value, typename Offset>
  absl::Status Fill(int64_t index, const Index* columns, const Value* values, Offset* offsets) {
    const Slice slice = slices_[index];
    T* const packed = ElementsOf<T>(matrix_.values()).data() + int64_t{slice.first_step} * kSlice;
    T* const inverses = ElementsOf<T>(matrix_.inverse_diagonal()).data();
    Starts starts;
    HETD_RETURN_IF_ERROR(ReadStarts(index, starts));
    for (int lane = 0; lane < kSlice; ++lane) {
      const int64_t row = index * kSlice + lane;
      if (starts[lane + 1] - starts[lane] > slice.steps) return RowsChanged();
      int64_t to = lane, column = slice.min_column;
      double diagonal = 0;
      for (int64_t at = starts[lane]; at < starts[lane + 1]; ++at, to += kSlice) {
        column = LoadOnce(columns[at]);
        const double value = LoadOnce(values[at]);
        const bool is_finite = std::abs(value) <= std::numeric_limits<T>::max();
        if (column < slice.min_column || column > slice.max_column || !is_finite) [[unlikely]] {
          return RefuseEntry(at, row, column, value, is_finite);
        }
        offsets[to] = static_cast<Offset>(column - slice.min_column);
        packed[to] = static_cast<T>(value);
        if (column == row) diagonal += value;
      }
      // The padding's values are zeros already. It repeats the last column, which is in the cache.
      for (; to < int64_t{slice.steps} * kSlice; to += kSlice)
        offsets[to] = static_cast<Offset>(column - slice.min_column);
      if (row < rows_) inverses[row] = static_cast<T>(1 / diagonal);
    }
    return absl::OkStatus();
  }

  absl::Status RefuseEntry(int64_t at, int64_t row, int64_t column, double value,
                           bool is_finite) const {
    if (column < 0 || column >= csr_.cols) return RefuseColumn(at, row, column, csr_.cols);
    return is_finite ? RowsChanged() : RefuseValue(at, row, value);
  }

  const Csr& csr_;
  scheduler::Team& team_;
  Matrix& matrix_;
  const int64_t rows_, entries_;
  absl::Span<Slice> slices_;
};

template <typename T>
SlicedRows<T> Matrix::AsRows() const {
  return {rows(), ElementsOf<const Slice>(slices()).data(),
          ElementsOf<const int32_t>(offsets()).data(), ElementsOf<const T>(values()).data()};
}

template SlicedRows<float> Matrix::AsRows() const;
template SlicedRows<double> Matrix::AsRows() const;

absl::StatusOr<std::shared_ptr<Matrix>> Matrix::Pack(const Csr& csr, ElementType type,
                                                     scheduler::Team& team, ComplexForm complex) {
  auto matrix = std::make_shared<Matrix>();
  matrix->complex_ = std::move(complex);
  HETD_RETURN_IF_ERROR(Packer(csr, team, *matrix).Pack(type));
  return matrix;
}

std::vector<std::shared_ptr<scheduler::Buffer>> Matrix::buffers() const {
  auto all =
      is_complex() ? complex_.turn->buffers() : std::vector<std::shared_ptr<scheduler::Buffer>>();
  all.insert(all.end(), {slices_, offsets_, values_, inverse_diagonal_});
  return all;
}

Matrix::Shape Matrix::given() const {
  if (!is_complex()) return {type(), rows(), cols()};
  return {type() == ElementType::kF32 ? ElementType::kComplexF32 : ElementType::kComplexF64,
          rows() / 2, cols() / 2};
}

std::optional<double> Matrix::contrast() const {
  return survey_.is_singular() ? HUGE_VAL : survey_.contrast;
}

absl::StatusOr<bool> Matrix::IsSymmetric(scheduler::Team& team) const {
  return type() == ElementType::kF32 ? sparse::IsSymmetric(AsRows<float>(), team)
                                     : sparse::IsSymmetric(AsRows<double>(), team);
}

}  // namespace hetd::sparse
