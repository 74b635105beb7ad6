// Sparse matrices and iterative solvers. docs/sparse.md has the methods and the format.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "hetd/buffer.h"
#include "hetd/job.h"
#include "hetd/task.h"

namespace hetd {
namespace internal {
struct MatrixSurvey;
}  // namespace internal

// Compressed sparse rows, in arrays of your own. Row i is the entries from starts[i] up to
// starts[i + 1], in any order. Entries in one place add up.
template <std::integral Start = int64_t, std::integral Index = int32_t,
          std::floating_point Real = double>
struct CsrView {
  int64_t cols = 0;
  absl::Span<const Start> starts;
  absl::Span<const Index> columns;
  absl::Span<const Real> values;
};

struct SparseEntry {
  int64_t column;
  double value;
};

// A handle on a matrix's buffers, in the form that devices multiply by. It never changes, and stays
// on the devices that use it. Creating one refuses an index out of range or a value that is not
// finite, with its position.
class SparseMatrix {
 public:
  // Appends a row's entries. It is called twice for each row, and must give the same.
  using Rows = absl::FunctionRef<void(int64_t row, std::vector<SparseEntry>& entries)>;

  static absl::StatusOr<SparseMatrix> Create(const Job& job, ElementType type, int64_t rows,
                                             int64_t cols, Rows source);

  template <typename Start = int64_t, typename Index = int32_t, typename Real = double>
  static absl::StatusOr<SparseMatrix> Create(const Job& job, const CsrView<Start, Index, Real>& csr,
                                             ElementType type = ElementTypeOf<Real>()) {
    const auto start = [&](int64_t row) { return static_cast<int64_t>(csr.starts[row]); };
    const int64_t rows = std::ssize(csr.starts) - 1;
    absl::Status status = CheckStarts(rows, start, std::ssize(csr.columns), std::ssize(csr.values));
    if (!status.ok()) return status;
    return Create(job, type, rows, csr.cols, [&](int64_t row, std::vector<SparseEntry>& entries) {
      for (int64_t at = start(row); at < start(row + 1); ++at) {
        entries.push_back({static_cast<int64_t>(csr.columns[at]), csr.values[at]});
      }
    });
  }

  ElementType type() const { return buffers_[2].type(); }
  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  int64_t entries() const { return entries_; }
  // What a product reads of it, padding included.
  int64_t bytes() const;

  // How many times a row's diagonal can exceed the weakest link that holds the row in place: about
  // 10 for a stencil, and 1e6 times that round an inclusion which conducts 1e6 times as well as its
  // surroundings. It is infinite if nothing holds a row, and empty if the entries do not tell.
  std::optional<double> contrast() const;

  // y = A x, for vectors of the matrix's type.
  Task Multiply(const Tile& x, const Tile& y) const;

 private:
  friend class IterativeSolver;

  SparseMatrix() = default;
  static absl::Status CheckStarts(int64_t rows, absl::FunctionRef<int64_t(int64_t)> start,
                                  int64_t columns, int64_t values);

  std::vector<Buffer> buffers_;  // The slices, the offsets, the values and the inverse diagonal.
  int64_t rows_ = 0;
  int64_t cols_ = 0;
  int64_t entries_ = 0;
  // The first rows whose diagonal has no finite inverse, and whose diagonal is not positive.
  std::optional<int64_t> singular_row_, indefinite_row_;
  std::shared_ptr<const internal::MatrixSurvey> survey_;
};

struct IterationOptions {
  // CG needs a symmetric, positive definite matrix.
  enum class Method : uint8_t { kCg, kBicgstab };

  Method method = Method::kCg;
  bool jacobi = true;
  // On ‖b − A x‖₂ / ‖b‖₂, and on a residual that does not depend on the rows' scales or on a
  // constant in x, as far as rounding allows: 1e-8 by default, and 1e-5 in f32. With 0 it takes
  // every iteration allowed, and counts as converged.
  std::optional<double> tolerance;
  std::optional<int64_t> most_iterations;  // 10 n by default, and with a tolerance at least 10,000.

  double ToleranceIn(ElementType type) const {
    return tolerance.value_or(type == ElementType::kF32 ? 1e-5 : 1e-8);
  }
  int64_t MostIterationsFor(int64_t rows) const {
    return most_iterations.value_or(std::max<int64_t>(10 * rows, tolerance == 0 ? 0 : 10'000));
  }
};

struct IterationReport {
  bool converged = true;  // Anything else is an error.
  int64_t iterations = 0;
  double relative_residual = 0;  // Computed afresh from x.
  // About the most that x can be off, relative to its largest element. It is estimated only for a
  // matrix whose contrast is high or unknown.
  std::optional<double> error_estimate;
  std::vector<std::string> warnings;  // For the user, where rounding limits the answer.
  RunReport run;
};

// A handle on a matrix and the vectors that a method works in. Its solves take turns.
class IterativeSolver {
 public:
  static absl::StatusOr<IterativeSolver> Create(const Job& job, const SparseMatrix& a,
                                                const IterationOptions& options = {});

  // Called about ten times a second with the iterations and the relative residual so far, and
  // at the end of a solve that finds no answer.
  using Progress = std::function<void(int64_t, double)>;

  // Improves `x`, starting from what it holds. Finding no answer is FailedPrecondition, names the
  // cause, and leaves the last iterate in x. After `options.timeout` the result is
  // DeadlineExceeded.
  absl::StatusOr<IterationReport> Solve(const Job& job, const Tile& b, const Tile& x,
                                        const RunOptions& options = {},
                                        const Progress& on_progress = {}) const;

  // The same as one step of a graph. It leaves the iterations and the relative residual in
  // outcome(). If it finds no answer, both that and x fail.
  Task Request(const Tile& b, const Tile& x) const;
  const Buffer& outcome() const { return outcome_; }

 private:
  IterativeSolver(SparseMatrix a, const IterationOptions& options, Buffer work, Buffer outcome);

  absl::Status CheckBalance(const Job& job, const Tile& b) const;
  absl::Status Explained(const absl::Status& failure) const;

  SparseMatrix a_;
  IterationOptions options_;
  Buffer work_;
  Buffer outcome_;
};

}  // namespace hetd
