// A sparse matrix as a prepared object: packed from plain CSR, and surveyed, on the leased cores.
#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/sparse/storage/slices.h"
#include "kernels/sparse/survey.h"
#include "scheduler/memory/prepared.h"
#include "scheduler/memory/tile.h"
#include "scheduler/operation/team.h"

namespace hetd::sparse {

// Compressed sparse rows. Row i is the entries from starts[i] up to starts[i + 1], in any order.
// Entries in one place add up.
struct Csr {
  using Indices = std::variant<absl::Span<const int32_t>, absl::Span<const int64_t>>;
  using Values = std::variant<absl::Span<const float>, absl::Span<const double>>;

  int64_t cols;
  Indices starts;
  Indices columns;
  Values values;
};

// The refusals of bad arrays. `at` is the place of an entry.
absl::Status RefuseEntryCount(int64_t columns, int64_t values);
absl::Status RefuseStart(int64_t row, int64_t start, int64_t min, int64_t max);
absl::Status RefuseColumn(int64_t at, int64_t row, int64_t column, int64_t cols);
absl::Status RefuseValue(int64_t at, int64_t row, double value);

class Matrix;

// What the real form of a complex matrix has besides: see complex.h.
struct ComplexForm {
  std::vector<std::complex<double>> phases;  // By which its rows have been turned.
  std::shared_ptr<const Matrix> turn;        // i times the identity.
};

// It never changes, so its host's copy is always current.
class Matrix final : public scheduler::Prepared {
 public:
  // `type` is f32 or f64. A bad start, column or value is refused with its position. The arrays may
  // hold anything, and may even change meanwhile. The result does not depend on the team.
  static absl::StatusOr<std::shared_ptr<Matrix>> Pack(const Csr& csr, scheduler::ElementType type,
                                                      scheduler::Team& team,
                                                      ComplexForm complex = {});

  std::vector<std::shared_ptr<scheduler::Buffer>> buffers() const override;

  // As its client knows it. All else is of the real form.
  struct Shape {
    scheduler::ElementType type;
    int64_t rows, cols;
  };
  Shape given() const;
  int64_t GivenIndex(int64_t index) const { return is_complex() ? index / 2 : index; }
  bool is_complex() const { return complex_.turn != nullptr; }
  const ComplexForm& complex_form() const { return complex_; }

  scheduler::ElementType type() const { return values_->type(); }
  int64_t rows() const { return inverse_diagonal().rows(); }
  int64_t cols() const { return cols_; }
  // What a product reads of it, padding included.
  int64_t bytes() const { return slices().bytes() + offsets().bytes() + values().bytes(); }

  // Empty unless the matrix is square.
  const Survey& survey() const { return survey_; }
  // The survey's, or infinity if nothing holds some rows in place.
  std::optional<double> contrast() const;
  // To about six digits, and for a square matrix. It takes a pass over the entries.
  absl::StatusOr<bool> IsSymmetric(scheduler::Team& team) const;
  // The first row whose diagonal has no finite inverse, and the first whose diagonal is negative.
  std::optional<int64_t> zero_diagonal() const { return zero_diagonal_; }
  std::optional<int64_t> negative_diagonal() const { return negative_diagonal_; }

  // As slices.h describes them: a column for each slice, unit and step.
  scheduler::Tile slices() const { return scheduler::Tile::Of(*slices_); }
  scheduler::Tile offsets() const { return scheduler::Tile::Of(*offsets_); }
  scheduler::Tile values() const { return scheduler::Tile::Of(*values_); }
  scheduler::Tile inverse_diagonal() const { return scheduler::Tile::Of(*inverse_diagonal_); }

  // T is its type.
  template <typename T>
  SlicedRows<T> AsRows() const;

 private:
  friend class Packer;

  std::shared_ptr<scheduler::Buffer> slices_, offsets_, values_, inverse_diagonal_;
  int64_t cols_ = 0;
  std::optional<int64_t> zero_diagonal_, negative_diagonal_;
  Survey survey_;
  ComplexForm complex_;
};

}  // namespace hetd::sparse
