#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/sdk/follow.h"
#include "hetd/sparse.h"

namespace hetd {

IterativeSolver::IterativeSolver(SparseMatrix a, const IterationOptions& options, Buffer work,
                                 Buffer outcome)
    : a_(std::move(a)), options_(options), work_(std::move(work)), outcome_(std::move(outcome)) {}

absl::StatusOr<IterativeSolver> IterativeSolver::Create(const Job& job, const SparseMatrix& a,
                                                        const IterationOptions& options) {
  if (a.rows() != a.cols()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the matrix is ", a.rows(), " x ", a.cols(), ", and must be square"));
  }
  const bool is_cg = options.method == IterationOptions::Method::kCg;
  const std::optional<int64_t> row =
      a.singular_row_ || !is_cg ? a.singular_row_ : a.indefinite_row_;
  if (options.jacobi && row) {
    return absl::FailedPreconditionError(absl::StrCat(
        is_cg ? "the matrix is not positive definite" : "Jacobi's preconditioner fails",
        ": the diagonal is ", a.singular_row_ ? "zero" : "negative", " in column ", *row + 1));
  }
  HETD_ASSIGN_OR_RETURN(
      Buffer work,
      job.CreateBuffer({a.type(), a.rows(), is_cg ? 3 : 6, {.scratch = true, .name = "work"}}));
  HETD_ASSIGN_OR_RETURN(Buffer outcome, job.CreateVector<double>(2, {.name = "outcome"}));
  return IterativeSolver(a, options, std::move(work), std::move(outcome));
}

Task IterativeSolver::Request(const Tile& b, const Tile& x) const {
  Task task = a_.Multiply(b, x);
  task.kernel = options_.method == IterationOptions::Method::kCg ? "cg" : "bicgstab";
  task.operands.insert(task.operands.end(), {{a_.buffers_.back()}, {work_}, {outcome_}});
  task.scalars = {options_.tolerance, options_.most_iterations.value_or(10 * a_.rows()),
                  options_.jacobi ? 1 : 0};
  return task;
}

absl::StatusOr<IterationReport> IterativeSolver::Solve(const Job& job, const Tile& b, const Tile& x,
                                                       const RunOptions& options,
                                                       const Progress& on_progress) const {
  Graph graph;
  graph.Add(Request(b, x));
  graph.AddResult("iterations", outcome_.tile().Rows(0, 1));
  graph.AddResult("residual", outcome_.tile().Rows(1, 1));
  std::function<void(const RunReport&)> tell;
  if (on_progress) {
    tell = [&](const RunReport& so_far) {
      if (!so_far.results.contains("solver.relative_residual")) return;
      on_progress(so_far.integer_results.at("solver.iterations"),
                  so_far.results.at("solver.relative_residual"));
    };
  }
  const Run run = job.Submit(graph, {.on = options.on, .record_dot = options.record_dot});
  HETD_RETURN_IF_ERROR(internal::Follow(run, absl::Now() + options.timeout, tell));
  IterationReport report{.run = run.report()};
  report.iterations = static_cast<int64_t>(report.run.results.at("iterations"));
  report.relative_residual = report.run.results.at("residual");
  report.converged = options_.tolerance == 0 || report.relative_residual <= options_.tolerance;
  return report;
}

}  // namespace hetd
