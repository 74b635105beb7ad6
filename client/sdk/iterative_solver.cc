// Has the executor prepare a solver, and follows its solves.
#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/multigrid_fallback.h"
#include "base/rigid_body_modes.h"
#include "base/status_macros.h"
#include "client/sdk/prepared.h"
#include "client/sdk/run_to_end.h"
#include "hetd/operations/sparse.h"
#include "hetd/sparse.h"

namespace hetd {
namespace {

// Empty if there are no vectors.
absl::StatusOr<std::optional<Buffer>> UploadModes(const Job& job,
                                                  const std::vector<double>& vectors,
                                                  int64_t rows) {
  if (vectors.empty()) return std::nullopt;
  if (std::ssize(vectors) % rows != 0) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the matrix has %d rows, and its near null space has %d numbers, which are "
                        "not whole vectors",
                        rows, vectors.size()));
  }
  HETD_ASSIGN_OR_RETURN(Buffer modes, job.CreateMatrix<double>(rows, std::ssize(vectors) / rows));
  HETD_ASSIGN_OR_RETURN(const View<double> view, modes.Overwrite<double>());
  for (int64_t j = 0; j < view.cols(); ++j) std::copy_n(&vectors[j * rows], rows, &view(0, j));
  return modes;
}

}  // namespace

void internal::ReadPreconditioning(const RunReport& run, IterationReport& report) {
  const auto figure = [&](const char* name) {
    const auto found = run.integer_results.find(name);
    return found != run.integer_results.end() ? found->second : 0;
  };
  report.preconditioning = {static_cast<Preconditioner>(figure("solver.preconditioner")),
                            Describe(static_cast<MultigridFallback>(figure("solver.fallback"))),
                            figure("solver.levels")};
}

absl::StatusOr<NearNullSpace> NearNullSpace::OfRigidBody(absl::Span<const double> points,
                                                         int dimensions) {
  if ((dimensions != 2 && dimensions != 3) || points.empty() || points.size() % dimensions != 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a rigid body has points of 2 or 3 coordinates, and these are %d numbers in %d dimensions",
        points.size(), dimensions));
  }
  return NearNullSpace{dimensions, RigidBodyVectors(points, dimensions)};
}

absl::StatusOr<IterativeSolver> IterativeSolver::Create(const Job& job, const SparseMatrix& a,
                                                        const IterationOptions& options) {
  // In a request, -1 would stand for the default.
  if (options.tolerance.value_or(0) < 0 || options.most_iterations.value_or(0) < 0)
    return absl::InvalidArgumentError("the tolerance and the most iterations cannot be negative");
  HETD_ASSIGN_OR_RETURN(Buffer handle, job.CreateBuffer(internal::HandleSpec("solver")));
  HETD_ASSIGN_OR_RETURN(Buffer outcome, job.CreateVector<double>(2, {.name = "outcome"}));
  HETD_ASSIGN_OR_RETURN(const std::optional<Buffer> modes,
                        UploadModes(job, options.near_null_space.vectors, a.rows()));
  using enum IterationOptions::Method;
  const auto prepare = options.method == kCg      ? PrepareCg
                       : options.method == kGmres ? PrepareGmres
                                                  : PrepareBicgstab;
  const bool is_off = options.preconditioner == Preconditioner::kAuto && !options.jacobi;
  const auto preconditioner =
      static_cast<int>(is_off ? Preconditioner::kNone : options.preconditioner);
  HETD_RETURN_IF_ERROR(job.Submit(prepare(a.handle(), handle, modes, preconditioner,
                                          options.near_null_space.block_size))
                           .Wait());
  return IterativeSolver(options, std::move(handle), std::move(outcome));
}

Task IterativeSolver::Request(const Tile& b, const Tile& x, bool keeps_iterate) const {
  return IterativeSolve(handle_, b, x, outcome_, tolerance_.value_or(-1),
                        most_iterations_.value_or(-1), keeps_iterate);
}

absl::StatusOr<IterationReport> IterativeSolver::Solve(const Job& job, const Tile& b, const Tile& x,
                                                       const RunOptions& options,
                                                       const Progress& on_progress) const {
  Graph graph;
  graph.Add(Request(b, x, /*keeps_iterate=*/true));
  graph.AddResult("iterations", outcome_.tile().Rows(0, 1));
  graph.AddResult("residual", outcome_.tile().Rows(1, 1));
  IterationReport report;
  HETD_ASSIGN_OR_RETURN(report.run, internal::RunToEnd(job, graph, options, on_progress));
  report.iterations = static_cast<int64_t>(report.run.results.at("iterations"));
  report.relative_residual = report.run.results.at("residual");
  if (const auto found = report.run.results.find("solver.error_estimate");
      found != report.run.results.end()) {
    report.error_estimate = found->second;
  }
  internal::ReadPreconditioning(report.run, report);
  report.warnings = std::exchange(report.run.warnings, {});
  return report;
}

}  // namespace hetd
