// Sparse matrices and iterative solvers. docs/sparse.md has the methods.
#pragma once

#include <algorithm>
#include <complex>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "hetd/buffer.h"
#include "hetd/job.h"
#include "hetd/task.h"

namespace hetd {

// Compressed sparse rows, in arrays of your own. Row i is the entries from starts[i] up to
// starts[i + 1], in any order. Entries in one place add up. The values may be complex.
template <std::integral Start = int64_t, std::integral Index = int32_t, typename Value = double>
struct CsrView {
  int64_t cols = 0;
  absl::Span<const Start> starts;
  absl::Span<const Index> columns;
  absl::Span<const Value> values;
};

struct SparseEntry {
  int64_t column;
  double value;
};

// A shared handle on a matrix that the job's executor has packed, on the job's cores, into the form
// that devices multiply by. It never changes, stays on the devices that use it, and is freed with
// its last handle and solver. Creating one refuses an index out of range or a value that is not
// finite, with its position.
class SparseMatrix {
 public:
  // Appends a row's entries. It is called twice for each row, and must give the same.
  using Rows = absl::FunctionRef<void(int64_t row, std::vector<SparseEntry>& entries)>;

  static absl::StatusOr<SparseMatrix> Create(const Job& job, ElementType type, int64_t rows,
                                             int64_t cols, Rows source);

  // `type` may differ from that of the values in its precision.
  template <typename Start = int64_t, typename Index = int32_t, typename Value = double>
  static absl::StatusOr<SparseMatrix> Create(const Job& job,
                                             const CsrView<Start, Index, Value>& csr,
                                             ElementType type = ElementTypeOf<Value>()) {
    absl::Status status =
        CheckSize(type, !std::is_arithmetic_v<Value>, std::ssize(csr.starts) - 1, csr.cols);
    if (!status.ok()) return status;
    Arrays arrays;
    status = Upload(job, "starts", csr.starts, arrays.starts);
    if (status.ok()) status = Upload(job, "columns", csr.columns, arrays.columns);
    if (status.ok()) status = Upload(job, "values", csr.values, arrays.values);
    if (!status.ok()) return status;
    return Pack(job, type, csr.cols, arrays);
  }

  ElementType type() const { return type_; }
  int64_t rows() const { return rows_; }
  int64_t cols() const { return cols_; }
  int64_t entries() const { return entries_; }
  // What a product reads of it, padding included.
  int64_t bytes() const { return bytes_; }

  // How many times a row's diagonal can exceed the weakest link that holds the row in place: about
  // 10 for a stencil, and 1e6 times that round an inclusion which conducts 1e6 times as well as its
  // surroundings. It is infinite if nothing holds a row, and empty if the entries do not tell.
  std::optional<double> contrast() const { return contrast_; }

  // y = A x, for vectors of the matrix's type.
  Task Multiply(const Tile& x, const Tile& y) const;

  // What names it in an operation of hetd/operations/sparse.h.
  const Buffer& handle() const { return handle_; }

 private:
  // Plain CSR in the job's buffers. An array that is empty has none.
  struct Arrays {
    std::optional<Buffer> starts, columns, values;
  };

  explicit SparseMatrix(Buffer handle) : handle_(std::move(handle)) {}

  static absl::Status CheckSize(ElementType type, bool has_complex_values, int64_t rows,
                                int64_t cols);
  static absl::StatusOr<SparseMatrix> Pack(const Job& job, ElementType type, int64_t cols,
                                           const Arrays& arrays);

  // Copies numbers to a new buffer of the narrowest type that holds any of them.
  template <typename From>
  static absl::Status Upload(const Job& job, const char* name, absl::Span<const From> numbers,
                             std::optional<Buffer>& buffer) {
    using Integer =
        std::conditional_t<sizeof(From) < 4 || std::is_same_v<From, int32_t>, int32_t, int64_t>;
    using Real = std::conditional_t<std::is_same_v<From, float>, float, double>;
    using Number = std::conditional_t<std::is_floating_point_v<From>, Real, From>;
    using To = std::conditional_t<std::is_integral_v<From>, Integer, Number>;
    if (numbers.empty()) return absl::OkStatus();
    absl::StatusOr<Buffer> created = job.CreateVector<To>(std::ssize(numbers), {.name = name});
    if (!created.ok()) return created.status();
    const absl::StatusOr<View<To>> view = buffer.emplace(*std::move(created)).Overwrite<To>();
    if (view.ok()) std::copy(numbers.begin(), numbers.end(), view->data());
    return view.status();
  }

  Buffer handle_;
  ElementType type_ = ElementType::kF64;
  int64_t rows_ = 0;
  int64_t cols_ = 0;
  int64_t entries_ = 0;
  int64_t bytes_ = 0;
  std::optional<double> contrast_;
};

// kAmg is algebraic multigrid. kAuto is multigrid wherever that pays, and otherwise Jacobi's.
enum class Preconditioner : uint8_t { kNone, kJacobi, kAmg, kAuto };

// What multigrid cannot tell from a matrix's entries.
struct NearNullSpace {
  // The translations and rotations of an elastic body. `points` has the 2 or 3 coordinates of each
  // node in turn, and the matrix has the node's displacements in the same order.
  static absl::StatusOr<NearNullSpace> OfRigidBody(absl::Span<const double> points, int dimensions);

  // The unknowns at each node, which have consecutive rows. With 0 the entries decide.
  int64_t block_size = 0;
  // Vectors that the matrix nearly annihilates, one after another. By default there is a constant
  // for each of a node's unknowns.
  std::vector<double> vectors = {};
};

struct IterationOptions {
  // CG needs a symmetric or Hermitian, positive definite matrix.
  enum class Method : uint8_t { kCg, kBicgstab, kGmres };

  Method method = Method::kCg;
  bool jacobi = true;  // With false, Preconditioner::kAuto chooses none.
  // On ‖b − A x‖₂ / ‖b‖₂, and on a residual that does not depend on the rows' scales or on a
  // constant in x, as far as rounding allows: 1e-8 by default, and 1e-5 in f32. With 0 it takes
  // every iteration allowed, and counts as converged.
  std::optional<double> tolerance;
  // 10 n by default, and with a tolerance at least 10,000. With multigrid it is 1,000.
  std::optional<int64_t> most_iterations;
  Preconditioner preconditioner = Preconditioner::kAuto;
  NearNullSpace near_null_space = {};

  double ToleranceIn(ElementType type) const {
    return tolerance.value_or(type == ElementType::kF32 || type == ElementType::kComplexF32 ? 1e-5
                                                                                            : 1e-8);
  }
  int64_t MostIterationsFor(int64_t rows) const {
    return most_iterations.value_or(std::max<int64_t>(10 * rows, tolerance == 0 ? 0 : 10'000));
  }
};

struct PreconditionerReport {
  Preconditioner used = Preconditioner::kNone;  // Never kAuto.
  std::string fallback = {};                    // Why kAuto did without multigrid, if it did.
  int64_t levels = 0;                           // Multigrid's.
};

struct IterationReport {
  bool converged = true;  // Anything else is an error.
  int64_t iterations = 0;
  double relative_residual = 0;  // Computed afresh from x.
  // About the most that x can be off, relative to its largest element. It is estimated only for a
  // matrix whose contrast is high or unknown.
  std::optional<double> error_estimate;
  std::vector<std::string> warnings;  // For the user, where rounding limits the answer.
  PreconditionerReport preconditioning;
  RunReport run;
};

// A shared handle on a method and a preconditioner that the executor has prepared for a matrix. A
// multigrid hierarchy is built once, and serves all its solves. Those take turns. One that fails or
// is cancelled does no harm to the next.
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
  Task Request(const Tile& b, const Tile& x) const { return Request(b, x, false); }
  const Buffer& outcome() const { return outcome_; }

 private:
  IterativeSolver(const IterationOptions& options, Buffer handle, Buffer outcome)
      : tolerance_(options.tolerance),
        most_iterations_(options.most_iterations),
        handle_(std::move(handle)),
        outcome_(std::move(outcome)) {}

  Task Request(const Tile& b, const Tile& x, bool keeps_iterate) const;

  std::optional<double> tolerance_;
  std::optional<int64_t> most_iterations_;
  Buffer handle_;
  Buffer outcome_;
};

}  // namespace hetd
