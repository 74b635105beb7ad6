#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/sdk/follow.h"
#include "client/sdk/iteration_warnings.h"
#include "client/sdk/matrix_survey.h"
#include "hetd/dense.h"
#include "hetd/sparse.h"

namespace hetd {
namespace {

using enum internal::MatrixBuffer;

double EpsilonOf(ElementType type) {
  return type == ElementType::kF32 ? std::numeric_limits<float>::epsilon()
                                   : std::numeric_limits<double>::epsilon();
}

template <typename T>
absl::StatusOr<bool> IsSymmetricIn(const std::vector<Buffer>& buffers, int64_t rows) {
  HETD_ASSIGN_OR_RETURN(const auto table, buffers[kSlices].Read<int32_t>());
  HETD_ASSIGN_OR_RETURN(const auto offsets, buffers[kOffsets].Read<int32_t>());
  HETD_ASSIGN_OR_RETURN(const auto values, buffers[kValues].Read<T>());
  return IsSymmetric(internal::SlicedRows<T>{rows, table.data(), offsets.data(), values.data()});
}

template <typename T>
absl::StatusOr<std::vector<double>> ValuesOf(const Job& job, const Tile& vector) {
  HETD_ASSIGN_OR_RETURN(const Buffer copy, job.CreateVector<T>(vector.rows()));
  HETD_RETURN_IF_ERROR(job.Submit(Copy(vector, copy)).Wait());
  HETD_ASSIGN_OR_RETURN(const View<const T> view, copy.Read<T>());
  return std::vector<double>(view.flat().begin(), view.flat().end());
}

absl::Status CheckLength(const char* name, const Tile& vector, int64_t rows) {
  if (vector.rows() == rows && vector.cols() == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "the matrix has %d rows, and %s %s", rows, name,
      vector.cols() == 1
          ? absl::StrCat("has ", vector.rows())
          : absl::StrCat("is ", vector.rows(), " x ", vector.cols(), ", not a vector")));
}

}  // namespace

std::vector<std::string> internal::WarningsFor(const IterationReport& report,
                                               const IterationOptions& options, ElementType type) {
  const bool is_f32 = type == ElementType::kF32;
  const char* const name = is_f32 ? "f32" : "f64";
  std::vector<std::string> warnings;
  if (report.relative_residual > options.tolerance.value_or(1e-5)) {
    warnings.push_back(absl::StrFormat("rounding in %s keeps the relative residual at %.3g", name,
                                       report.relative_residual));
  }
  const double error = report.error_estimate.value_or(0);
  if (std::isinf(error)) {
    warnings.emplace_back(
        "the matrix may be ill-conditioned: the iterations that estimate the error of x did not "
        "converge");
  } else if (error > std::max(is_f32 ? 1e-3 : 1e-4, 100 * options.ToleranceIn(type))) {
    warnings.push_back(absl::StrFormat(
        "the matrix is ill-conditioned for %s: rounding its entries may change x by %.2g times its "
        "largest element",
        name, error));
  }
  return warnings;
}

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
  // Below the rounding of its entries, a singular matrix is as likely indefinite as not.
  const double least = a_.survey_->is_singular() && !options_.tolerance ? a_.survey_->noise : 0;
  task.scalars = {std::max(options_.ToleranceIn(a_.type()), least),
                  options_.MostIterationsFor(a_.rows()), options_.jacobi ? 1 : 0,
                  a_.survey_->contrast.value_or(0.0), a_.survey_->is_singular() ? 1 : 0};
  return task;
}

// A part whose rows and columns all sum to zero can only produce a b that sums to zero there.
absl::Status IterativeSolver::CheckBalance(const Job& job, const Tile& b) const {
  const internal::MatrixSurvey& survey = *a_.survey_;
  if (!survey.is_singular() || !survey.conserves || b.type() != a_.type()) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(const std::vector<double> values, b.type() == ElementType::kF32
                                                              ? ValuesOf<float>(job, b)
                                                              : ValuesOf<double>(job, b));
  std::vector<double> sums(values.size()), sizes(values.size());
  for (size_t row = 0; row < values.size(); ++row) {
    if (survey.floating_part[row] < 0) continue;
    sums[survey.floating_part[row]] += values[row];
    sizes[survey.floating_part[row]] += std::abs(values[row]);
  }
  const double most =
      std::max({2 * options_.ToleranceIn(a_.type()), 100 * EpsilonOf(a_.type()), survey.noise});
  for (size_t row = 0; row < values.size(); ++row) {
    if (!(std::abs(sums[row]) > most * sizes[row])) continue;
    return absl::FailedPreconditionError(
        absl::StrFormat("the matrix is singular, and b is incompatible with it: the rows connected "
                        "to row %d sum to "
                        "zero to within rounding, as with pure Neumann conditions, so b must sum "
                        "to zero over them, "
                        "and it sums to %.3g. Fix the value of one unknown, or balance b",
                        row + 1, sums[row]));
  }
  return absl::OkStatus();
}

// Adds what the matrix shows of the cause.
absl::Status IterativeSolver::Explained(const absl::Status& failure) const {
  const auto is_symmetric =
      a_.type() == ElementType::kF32 ? IsSymmetricIn<float> : IsSymmetricIn<double>;
  std::string cause;
  if (options_.method == IterationOptions::Method::kCg &&
      !is_symmetric(a_.buffers_, a_.rows()).value_or(true)) {
    cause = "; the matrix is not symmetric, so use the method bicgstab or lu";
  } else if (a_.survey_->is_singular()) {
    cause =
        "; the matrix is singular, since its rows sum to zero, so b may be incompatible with it";
  } else if (a_.contrast().value_or(0) > (a_.type() == ElementType::kF32 ? 1e5 : 1e10)) {
    cause = absl::StrFormat(
        "; some rows are held in place only by entries %.0e times smaller than their own, which "
        "rounding all but loses",
        *a_.contrast());
  }
  return {failure.code(), absl::StrCat(failure.message(), cause)};
}

absl::StatusOr<IterationReport> IterativeSolver::Solve(const Job& job, const Tile& b, const Tile& x,
                                                       const RunOptions& options,
                                                       const Progress& on_progress) const {
  HETD_RETURN_IF_ERROR(CheckLength("b", b, a_.rows()));
  HETD_RETURN_IF_ERROR(CheckLength("x", x, a_.rows()));
  const bool is_tested = options_.tolerance != 0;
  if (is_tested) HETD_RETURN_IF_ERROR(CheckBalance(job, b));
  Task request = Request(b, x);
  request.scalars.emplace_back(1);  // It keeps the last iterate.
  Graph graph;
  graph.Add(request);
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
  const absl::Status status =
      internal::Follow(run, absl::Now() + options.timeout, tell, options.is_cancelled);
  if (absl::IsFailedPrecondition(status)) {
    if (tell) tell(run.report());
    return Explained(status);
  }
  HETD_RETURN_IF_ERROR(status);
  IterationReport report{.run = run.report()};
  report.iterations = static_cast<int64_t>(report.run.results.at("iterations"));
  report.relative_residual = report.run.results.at("residual");
  if (const auto found = report.run.results.find("solver.error_estimate");
      found != report.run.results.end()) {
    report.error_estimate = found->second;
  }
  if (!is_tested) return report;
  report.warnings = internal::WarningsFor(report, options_, a_.type());
  if (a_.survey_->is_singular()) {
    report.warnings.emplace_back(
        "the matrix is singular, since its rows sum to zero, so x is one of many solutions");
  }
  return report;
}

}  // namespace hetd
