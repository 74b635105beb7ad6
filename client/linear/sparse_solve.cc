// Systems that are solved by iteration, on a matrix that is never made dense.

#include <unistd.h>

#include <algorithm>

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

// Sets b too.
template <typename T>
absl::StatusOr<SparseMatrix> LoadSparse(const Job& job, const Sources& source, const Buffer& b) {
  SparseRows stored;
  if (!source.generator) {
    HETD_ASSIGN_OR_RETURN(stored, source.a_file->ReadSparse());
  }
  HETD_ASSIGN_OR_RETURN(const View<T> rhs, b.Overwrite<T>());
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
  if (source.b_file)
    HETD_RETURN_IF_ERROR(source.b_file->Read(formats::AsMatrix(rhs), {.require_finite = true}));
  return a;
}

// Solves for each column of `b`, and adds the outcome to `solution`.
absl::Status Iterate(const Job& job, const SparseMatrix& a, const Tile& b, const Tile& x,
                     const IterationOptions& options, const Control& control, Solution& solution) {
  HETD_ASSIGN_OR_RETURN(const auto solver, IterativeSolver::Create(job, a, options));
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
  const absl::Status status =
      Iterate(job, a, b, x, OptionsOf(options.iteration, options.method), control, solution);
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
  return (options.precision == "f32" ? SolveIterativelyIn<float>
                                     : SolveIterativelyIn<double>)(job, source, options, control);
}

}  // namespace hetd::linear
