#include "client/cli/sparse_solve.h"

#include <unistd.h>

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "client/cli/matrix_files.h"
#include "client/formats/sparse_rows.h"

namespace hetd::cli {
namespace {

using formats::SparseRows;

// Sets b too.
template <typename T>
absl::StatusOr<SparseMatrix> Load(const Job& job, SystemSource& source, const Buffer& b) {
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
  if (!a.ok()) return At(source.a_name, a.status());
  if (source.b_file)
    HETD_RETURN_IF_ERROR(source.b_file->Read(AsMatrix(rhs), {.require_finite = true}));
  return a;
}

// Solves for each column of `b`, with a progress bar.
absl::StatusOr<Convergence> Iterate(const SparseSolve& solve, const Job& job, const SparseMatrix& a,
                                    const Tile& b, const Tile& x, Work& work) {
  const IterationOptions options = solve.flags.Options(solve.method);
  HETD_ASSIGN_OR_RETURN(const auto solver, IterativeSolver::Create(job, a, options));
  ProgressBar bar(ProgressBar::kAlsoInLogs);
  Convergence worst;
  for (int64_t j = 0; j < b.cols(); ++j) {
    const absl::Time start = absl::Now();
    HETD_ASSIGN_OR_RETURN(
        const IterationReport solved,
        solver.Solve(job, b.Cols(j, 1), x.Cols(j, 1),
                     {.on = solve.compute.on, .timeout = solve.compute.timeout - work.time},
                     ShowIterations(bar, options.ToleranceIn(a.type()),
                                    options.MostIterationsFor(a.rows()), j, b.cols())));
    work.Add(solved.run, absl::Now() - start);
    worst.Include(solved);
  }
  return worst;
}

template <typename T>
absl::StatusOr<Report> RunIn(const SparseSolve& solve, const Job& job, SystemSource source) {
  // Whatever its entries, a row takes a place in the matrix and in each vector.
  const double least =
      static_cast<double>(source.n) * (sizeof(T) * (5.0 + 2.0 * source.right_hand_sides) + 3);
  if (least > static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))) {
    return absl::OutOfRangeError(
        absl::StrFormat("%s: %d rows need at least %s, more than this machine has", source.a_name,
                        source.n, ByteCount(least)));
  }
  const auto vectors =
      job.CreateBuffers({ElementTypeOf<T>(), source.n, source.right_hand_sides}, 2);
  if (!vectors.ok()) return At(source.a_name, vectors.status());
  const Buffer &b = (*vectors)[0], &x = (*vectors)[1];
  HETD_ASSIGN_OR_RETURN(const SparseMatrix a, Load<T>(job, source, b));

  Work work;
  const absl::StatusOr<Convergence> convergence = Iterate(solve, job, a, b, x, work);
  if (absl::IsDeadlineExceeded(convergence.status())) return solve.compute.TimedOut();
  if (absl::IsFailedPrecondition(convergence.status()))
    return At(source.a_name, convergence.status());
  HETD_RETURN_IF_ERROR(convergence.status());
  const absl::Time start = absl::Now();
  HETD_ASSIGN_OR_RETURN(View<const T> solution, x.Read<T>());
  work.Add({.bytes_copied = solution.bytes_copied()}, absl::Now() - start);

  Report report;
  if (!solve.output.empty()) {
    HETD_RETURN_IF_ERROR(
        report.outputs.Write({MatrixOutput(solve.output, std::move(solution), source.b_rank)}));
  }
  report.json.SetInteger("n", source.n);
  report.json.SetText("method", solve.method);
  report.json.SetText("precision", solve.precision);
  report.json.SetInteger("entries", a.entries());
  report.AddLine("system", absl::StrFormat("%s: n = %d with %d entries, %s in %s", source.a_name,
                                           source.n, a.entries(), solve.method, solve.precision));
  convergence->AddTo(report);
  report.AddWork(work);
  return report;
}

}  // namespace

absl::StatusOr<Report> SparseSolve::Run(const Job& job, SystemSource source) const {
  return (precision == "f32" ? RunIn<float> : RunIn<double>)(*this, job, std::move(source));
}

}  // namespace hetd::cli
