#include "client/sdk/solver.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/follow.h"
#include "hetd/dense.h"

namespace hetd::internal {

absl::StatusOr<SolveReport> Solver::Run(const Job& job, const System& system,
                                        const SolveOptions& options, absl::Time deadline,
                                        const SolveReport& factored) {
  Solver solver(job, system, options, deadline);
  if (system.method == SolveMethod::kAuto) {
    HETD_RETURN_IF_ERROR(solver.SolveAutomatically());
    return std::move(solver.report_);
  }
  solver.report_.method = NameOf(system.method);
  solver.report_.rcond = factored.rcond;
  solver.report_.residual = factored.residual;
  HETD_RETURN_IF_ERROR(solver.Prepare());
  HETD_RETURN_IF_ERROR(solver.Measure());
  if (!system.is_factored) HETD_RETURN_IF_ERROR(solver.Factor());
  HETD_RETURN_IF_ERROR(solver.Finish());
  const bool is_low = system.method == SolveMethod::kMixed && !solver.report_.fell_back;
  solver.report_.factor_precision = is_low ? "f32" : NameOf(PartOf(system.a.type()));
  return std::move(solver.report_);
}

Solver::Solver(const Job& job, const System& system, const SolveOptions& options,
               absl::Time deadline)
    : job_(job), system_(system), options_(options), deadline_(deadline) {}

// One run, in which the executor makes all the checks.
absl::Status Solver::SolveAutomatically() {
  const Tile& b = *system_.b;
  std::optional<Tile> kept;
  workspace_.AddScratch({b.type(), b.rows(), b.cols(), {.name = "kept b"}}, kept);
  HETD_RETURN_IF_ERROR(workspace_.Create(job_));
  Graph graph;
  graph.Add(Copy(b, *kept));
  graph.Add(TiledAutoSolve(system_.a, b, options_.tile));
  const absl::Time start = absl::Now();
  absl::StatusOr<RunReport> run = Complete(graph, options_.record_dot);
  if (!run.ok()) {
    // Writing b makes it readable again.
    Graph restore;
    restore.Add(Copy(*kept, b));
    job_.Submit(restore, {.on = options_.on});
    return run.status();
  }
  report_.factor_time = absl::Now() - start;
  report_.rcond = run->results.at("rcond");
  report_.residual = run->results.at("residual");
  report_.backward_error = run->results.at("backward_error");
  report_.refinements = run->integer_results.at("solver.refinements");
  report_.fell_back = run->integer_results.at("solver.fell_back") != 0;
  report_.unstable = report_.residual >= kResidualLimit;
  report_.singular_to_working_precision = system_.IsSingularToWorkingPrecision(report_.rcond);

  const int64_t bits = run->integer_results.at("solver.factor_bits");
  const bool is_mixed = bits < 8 * SizeOf(PartOf(b.type()));
  report_.factor_precision = bits == 16 ? "bf16" : (bits == 32 ? "f32" : "f64");
  if (run->integer_results.at("solver.cholesky") != 0) {
    report_.method = is_mixed ? "mixed-cholesky" : "cholesky";
  } else {
    report_.method = is_mixed ? "mixed" : "lu";
  }
  report_.factorization = *std::move(run);
  return absl::OkStatus();
}

absl::Status Solver::Prepare() {
  const Tile& a = system_.a;
  if (const auto spec = System::ColumnFor(system_.method, a); spec && !system_.column)
    workspace_.AddScratch(*spec, system_.column);
  if (system_.method == SolveMethod::kMixed) {
    const ElementType half = IsComplex(a.type()) ? ElementType::kComplexF32 : ElementType::kF32;
    workspace_.AddScratch({half, a.rows(), a.cols(), {.name = "low"}}, system_.low);
  }
  workspace_.AddScratch({PartOf(a.type()), 3, 1, {.name = "scalars"}}, scalars_);
  if (!system_.is_factored && system_.b && a.rows() <= a.cols())
    check_.emplace(system_, workspace_);
  return workspace_.Create(job_);
}

// The estimate needs ‖a‖₁ from before a is overwritten, and a norm shows up NaN and infinity.
absl::Status Solver::Measure() {
  Graph graph;
  if (!system_.is_factored) {
    graph.Add(TiledNorm1(system_.a, a_norm(), options_.tile));
    graph.AddResult("a", a_norm());
    if (system_.method == SolveMethod::kCholesky) graph.Add(TiledFindAsymmetry(system_.a));
  }
  if (system_.b) {
    graph.Add(TiledNorm1(system_.right_hand_sides(), b_norm(), options_.tile));
    graph.AddResult("b", b_norm());
  }
  if (check_) HETD_RETURN_IF_ERROR(check_->AddBefore(job_, graph, options_.tile));
  HETD_ASSIGN_OR_RETURN(const RunReport norms, Complete(graph));
  if (!system_.is_factored && !std::isfinite(norms.results.at("a"))) {
    return absl::InvalidArgumentError(
        "a holds NaN or infinity, or entries so large that its norm overflows");
  }
  if (norms.integer_results.contains("asymmetry.row")) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the matrix is not %1$s: (%2$d, %3$d) does not mirror (%3$d, %2$d), as Cholesky needs",
        IsComplex(system_.a.type()) ? "Hermitian" : "symmetric",
        norms.integer_results.at("asymmetry.row"), norms.integer_results.at("asymmetry.col")));
  }
  if (!system_.b) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(const bool is_finite, IsFinite(system_.right_hand_sides(), norms));
  return is_finite ? absl::OkStatus() : absl::InvalidArgumentError("b holds NaN or infinity");
}

absl::Status Solver::Factor() {
  Graph graph;
  graph.Add(system_.Factor(options_.tile));
  const absl::Time start = absl::Now();
  HETD_ASSIGN_OR_RETURN(report_.factorization, Complete(graph, options_.record_dot));
  report_.factor_time = absl::Now() - start;
  if (system_.method == SolveMethod::kMixed) {
    report_.refinements = report_.factorization.integer_results.at("solver.refinements");
    report_.fell_back = report_.factorization.integer_results.at("solver.fell_back") != 0;
    if (report_.fell_back) system_.low.reset();
  }
  return absl::OkStatus();
}

absl::Status Solver::Finish() {
  Graph graph;
  if (system_.b && system_.method != SolveMethod::kMixed) graph.Add(system_.Solve(options_.tile));
  if (!system_.is_factored) {
    graph.Add(system_.Estimate(a_norm(), rcond(), options_.tile));
    graph.AddResult("rcond", rcond());
  }
  if (system_.b) {
    graph.Add(TiledNorm1(system_.solutions(), b_norm(), options_.tile));
    graph.AddResult("b", b_norm());
  }
  if (check_) check_->AddAfter(graph, options_.tile);
  HETD_ASSIGN_OR_RETURN(const RunReport finished, Complete(graph));
  if (check_) report_.residual = finished.results.at("residual");
  report_.unstable = report_.residual >= kResidualLimit;
  if (!system_.is_factored) report_.rcond = finished.results.at("rcond");
  // Single-precision factors cannot tell such a matrix from a singular one.
  if (system_.low && report_.rcond < 0x1p-24) {
    system_.low.reset();
    Graph again;
    again.Add(TiledLu(system_.a, *system_.column, options_.tile));
    again.Add(system_.Estimate(a_norm(), rcond(), options_.tile));
    again.AddResult("rcond", rcond());
    HETD_ASSIGN_OR_RETURN(const RunReport estimated, Complete(again));
    report_.rcond = estimated.results.at("rcond");
  }
  report_.singular_to_working_precision = system_.IsSingularToWorkingPrecision(report_.rcond);
  if (!system_.b || system_.is_trial) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(const bool is_finite, IsFinite(system_.solutions(), finished));
  if (is_finite) return absl::OkStatus();
  if (system_.method == SolveMethod::kQr && report_.rcond == 0) {
    return absl::FailedPreconditionError("the matrix does not have full rank");
  }
  return absl::FailedPreconditionError(absl::StrFormat(
      "the solution is not finite: it overflowed %s (rcond %.3g)%s", NameOf(system_.a.type()),
      report_.rcond, system_.method == SolveMethod::kLuNoPivot ? " with no pivoting" : ""));
}

absl::StatusOr<RunReport> Solver::Complete(const Graph& graph, bool record_dot) {
  const hetd::Run run = job_.Submit(graph, {.on = options_.on, .record_dot = record_dot});
  std::function<void(const RunReport&)> tell;
  if (options_.on_progress) {
    tell = [this](const RunReport& so_far) {
      options_.on_progress(std::min((flops_done_ + so_far.flops_done) / system_.flops(), 1.0));
    };
  }
  const absl::Status status = Follow(run, deadline_, tell, options_.is_cancelled);
  if (absl::IsDeadlineExceeded(status)) {
    return absl::DeadlineExceededError(
        absl::StrCat("the solve timed out after ", absl::FormatDuration(options_.timeout)));
  }
  HETD_RETURN_IF_ERROR(status);
  RunReport report = run.report();
  flops_done_ += report.flops_done;
  report_.tasks += report.tasks;
  report_.bytes_copied += report.bytes_copied;
  for (const auto& [device, tasks] : report.tasks_by_device)
    report_.tasks_by_device[device] += tasks;
  return report;
}

// `measured` has the norm of b, which may have overflowed. That of b − b cannot.
absl::StatusOr<bool> Solver::IsFinite(const Tile& b, const RunReport& measured) {
  if (std::isfinite(measured.results.at("b"))) return true;
  HETD_ASSIGN_OR_RETURN(const Buffer difference,
                        job_.CreateBuffer({b.type(), b.rows(), b.cols(), {.scratch = true}}));
  Graph graph;
  for (const double sign : {1, -1}) graph.Add(TiledAxpy(sign, b, difference));
  graph.Add(TiledNorm1(difference, b_norm()));
  graph.AddResult("b", b_norm());
  HETD_ASSIGN_OR_RETURN(const RunReport report, Complete(graph));
  return report.results.at("b") == 0;
}

}  // namespace hetd::internal
