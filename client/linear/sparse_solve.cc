// Systems that are solved by iteration, on a matrix that is never made dense.

#include <unistd.h>

#include <algorithm>
#include <complex>
#include <type_traits>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/byte_count.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/formats/controlled.h"
#include "client/formats/matrix_files.h"
#include "client/linear/iteration.h"
#include "client/linear/solvers.h"

namespace hetd::linear {
namespace {

using formats::SparseRows;

// Each of these sets b to A's row sums.
template <typename T>
absl::StatusOr<SparseMatrix> LoadReal(const Job& job, const Sources& source, const View<T>& rhs) {
  SparseRows stored;
  if (!source.generator) {
    HETD_ASSIGN_OR_RETURN(stored, source.a_file->ReadSparse());
  }
  const auto row_of = [&](int64_t row, std::vector<SparseEntry>& entries) {
    if (source.generator) {
      source.generator->ForEachInRow(
          row, [&](int64_t column, double value) { entries.push_back({column, value}); });
    } else {
      for (int64_t at = stored.starts[row]; at < stored.starts[row + 1]; ++at) {
        entries.push_back({stored.columns[at], stored.values[at]});
      }
    }
    double sum = 0;
    for (const SparseEntry& entry : entries) sum += static_cast<T>(entry.value);
    rhs(row) = static_cast<T>(sum);
  };
  absl::StatusOr<SparseMatrix> a =
      SparseMatrix::Create(job, ElementTypeOf<T>(), source.n, source.n, row_of);
  if (!a.ok()) return WithContext(source.a_name, a.status());
  return a;
}

template <typename T>
absl::StatusOr<SparseMatrix> LoadComplex(const Job& job, const Sources& source,
                                         const View<T>& rhs) {
  formats::ComplexSparseRows stored;
  if (source.generator) {
    stored.starts.push_back(0);
    for (int64_t row = 0; row < source.n; ++row) {
      source.generator->ForEachInRow(row, [&](int64_t column, double value) {
        stored.columns.push_back(static_cast<int32_t>(column));
        stored.values.emplace_back(value);
      });
      stored.starts.push_back(std::ssize(stored.values));
    }
  } else {
    HETD_ASSIGN_OR_RETURN(stored, source.a_file->ReadComplexSparse());
  }
  for (int64_t row = 0; row < source.n; ++row) {
    std::complex<double> sum = 0;
    for (int64_t at = stored.starts[row]; at < stored.starts[row + 1]; ++at)
      sum += static_cast<T>(stored.values[at]);
    rhs(row) = static_cast<T>(sum);
  }
  const CsrView<int64_t, int32_t, std::complex<double>> csr = {source.n, stored.starts,
                                                               stored.columns, stored.values};
  absl::StatusOr<SparseMatrix> a = SparseMatrix::Create(job, csr, ElementTypeOf<T>());
  if (!a.ok()) return WithContext(source.a_name, a.status());
  return a;
}

// Sets b too.
template <typename T>
absl::StatusOr<SparseMatrix> LoadSparse(const Job& job, const Sources& source, const Buffer& b) {
  HETD_ASSIGN_OR_RETURN(const View<T> rhs, b.Overwrite<T>());
  const auto load = [&] {
    if constexpr (std::is_floating_point_v<T>) {
      return LoadReal(job, source, rhs);
    } else {
      return LoadComplex(job, source, rhs);
    }
  };
  HETD_ASSIGN_OR_RETURN(SparseMatrix a, load());
  if (source.b_file)
    HETD_RETURN_IF_ERROR(source.b_file->Read(formats::AsMatrix(rhs), {.require_finite = true}));
  return a;
}

// The columns of a file, one after another.
absl::StatusOr<std::vector<double>> ReadNearNullSpace(const std::string& path, int64_t rows) {
  constexpr int64_t kMaxVectors = 64;  // Far more than the solver takes, so that it can say so.
  if (path.empty()) return std::vector<double>();
  HETD_ASSIGN_OR_RETURN(const auto file, formats::MatrixReader::Open(path));
  const formats::MatrixHeader& header = file->header();
  if (header.rows != rows || header.cols < 1 || header.cols > kMaxVectors) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s: a near null space has a few columns of %d rows, as A has, and this is %d x %d", path,
        rows, header.rows, header.cols));
  }
  std::vector<double> vectors(rows * header.cols);
  HETD_RETURN_IF_ERROR(file->Read(formats::ColumnMajor(vectors.data(), rows, header.cols),
                                  {.require_finite = true}));
  return vectors;
}

// Solves for each column of `b`, and adds the outcome to `solution`.
absl::Status Iterate(const Job& job, const SparseMatrix& a, const Tile& b, const Tile& x,
                     const IterationOptions& options, const Control& control, Solution& solution) {
  const absl::Time set_up = absl::Now();
  HETD_ASSIGN_OR_RETURN(const auto solver, IterativeSolver::Create(job, a, options));
  solution.work.time += absl::Now() - set_up;
  Convergence& worst = solution.convergence.emplace();
  for (int64_t j = 0; j < b.cols(); ++j) {
    HETD_RETURN_IF_ERROR(formats::CheckNotCancelled(control));
    const absl::Time start = absl::Now();
    HETD_ASSIGN_OR_RETURN(
        const IterationReport solved,
        solver.Solve(job, b.Cols(j, 1), x.Cols(j, 1),
                     formats::RunOptionsFor(control, solution.work),
                     ProgressOf(control, options.ToleranceIn(a.type()),
                                options.MostIterationsFor(a.rows()), j, b.cols())));
    solution.work.Add(solved.run, absl::Now() - start);
    worst.iterations = std::max(worst.iterations, solved.iterations);
    worst.relative_residual = std::max(worst.relative_residual, solved.relative_residual);
    worst.error_estimate = std::max(worst.error_estimate, solved.error_estimate);
    worst.preconditioning = solved.preconditioning;
    if (solved.warnings.size() > solution.warnings.size()) solution.warnings = solved.warnings;
  }
  return absl::OkStatus();
}

template <typename T>
absl::StatusOr<Solution> SolveIterativelyIn(const Job& job, const Sources& source,
                                            const Options& options, const Control& control) {
  // Whatever its entries, a row takes a place in the matrix and in each vector.
  const double least =
      static_cast<double>(source.n) * (sizeof(T) * (5.0 + 2.0 * source.right_hand_sides) + 3);
  if (least > static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))) {
    return absl::OutOfRangeError(
        absl::StrFormat("%s: %d rows need at least %s, more than this machine has", source.a_name,
                        source.n, ByteCount(least)));
  }
  const auto create = [&]() -> absl::StatusOr<Buffer> {
    auto vectors = job.CreateMatrix<T>(source.n, source.right_hand_sides);
    if (!vectors.ok()) return WithContext(source.a_name, vectors.status());
    return vectors;
  };
  IterationOptions how = OptionsOf(options.iteration, options.method);
  how.near_null_space.block_size = options.block_size;
  HETD_ASSIGN_OR_RETURN(how.near_null_space.vectors,
                        ReadNearNullSpace(options.near_null_space, source.n));
  HETD_ASSIGN_OR_RETURN(const Buffer b, create());
  HETD_ASSIGN_OR_RETURN(const SparseMatrix a, LoadSparse<T>(job, source, b));
  // Only now, since memory is at its peak while the matrix is being packed.
  HETD_ASSIGN_OR_RETURN(const Buffer x, create());

  Solution solution = {.name = source.a_name,
                       .method = options.method,
                       .type = a.type(),
                       .rows = source.n,
                       .cols = source.n,
                       .x = x,
                       .rank = source.b_rank,
                       .entries = a.entries()};
  const absl::Status status = Iterate(job, a, b, x, how, control, solution);
  if (absl::IsDeadlineExceeded(status)) return formats::TimedOut(control);
  if (absl::IsFailedPrecondition(status)) return WithContext(source.a_name, status);
  HETD_RETURN_IF_ERROR(status);
  const absl::Time start = absl::Now();
  HETD_ASSIGN_OR_RETURN(const View<const T> values, x.Read<T>());
  solution.work.Add({.bytes_copied = values.bytes_copied()}, absl::Now() - start);
  if (options.output.empty()) return solution;
  HETD_RETURN_IF_ERROR(formats::Deliver(
      {formats::MatrixOutput(options.output, formats::AsMatrix(values), source.b_rank)}, control));
  return solution;
}

}  // namespace

absl::StatusOr<Solution> SolveIteratively(const Job& job, const Sources& source,
                                          const Options& options, const Control& control) {
  const bool is_single = options.precision == "f32";
  const auto real = is_single ? SolveIterativelyIn<float> : SolveIterativelyIn<double>;
  const auto complex = is_single ? SolveIterativelyIn<std::complex<float>>
                                 : SolveIterativelyIn<std::complex<double>>;
  return (source.is_complex() ? complex : real)(job, source, options, control);
}

}  // namespace hetd::linear
