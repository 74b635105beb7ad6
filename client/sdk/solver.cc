#include "client/sdk/solver.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/follow.h"
#include "hetd/dense.h"

namespace hetd::internal {
namespace {

absl::Status CheckSystem(const Tile& a, const Tile& b) {
  if (a.rows() != a.cols() || b.rows() != a.rows()) {
    return absl::InvalidArgumentError(absl::StrCat("a is ", a.rows(), " x ", a.cols(), " and b is ",
                                                   b.rows(), " x ", b.cols(),
                                                   ": a must be square, and b as tall"));
  }
  if (a.type() != b.type() || (a.type() != ElementType::kF32 && a.type() != ElementType::kF64)) {
    return absl::InvalidArgumentError("a and b must both be f32, or both f64");
  }
  const auto meet = [](int64_t first, int64_t count, int64_t other_first, int64_t other_count) {
    return first < other_first + other_count && other_first < first + count;
  };
  const Tile::Region& p = a.region();
  const Tile::Region& q = b.region();
  if (a.buffer_id() == b.buffer_id() && meet(p.row, p.rows, q.row, q.rows) &&
      meet(p.col, p.cols, q.col, q.cols)) {
    return absl::InvalidArgumentError("a and b overlap");
  }
  return absl::OkStatus();
}

absl::Status CheckMatrix(const Tile& a) {
  if (a.rows() == a.cols() && (a.type() == ElementType::kF32 || a.type() == ElementType::kF64)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("a is ", a.rows(), " x ", a.cols(), ": it must be square, and f32 or f64"));
}

double FlopsOf(const Solver::System& system) {
  const auto n = static_cast<double>(system.a.rows());
  return ((system.is_factored ? 0 : 2 * n / 3 + 11) + (system.b ? 2.0 * system.b->cols() : 0)) * n *
         n;
}

}  // namespace

bool IsSingularToWorkingPrecision(const Tile& a, bool pivoting, double rcond) {
  const double epsilon = a.type() == ElementType::kF32 ? std::numeric_limits<float>::epsilon()
                                                       : std::numeric_limits<double>::epsilon();
  // Without pivoting, the factors are those of a matrix that is further from `a`.
  return rcond < epsilon / 2 * (pivoting ? 1 : 16 * static_cast<double>(a.rows()));
}

absl::StatusOr<SolveReport> Solver::Run(const Job& job, const System& system,
                                        const SolveOptions& options, double rcond) {
  HETD_RETURN_IF_ERROR(system.b ? CheckSystem(system.a, *system.b) : CheckMatrix(system.a));
  HETD_ASSIGN_OR_RETURN(
      Buffer scalars,
      job.CreateBuffer({system.a.type(), 3, 1, {.scratch = true, .name = "scalars"}}));
  Solver solver(job, system, options, std::move(scalars));
  solver.report_.rcond = rcond;
  HETD_RETURN_IF_ERROR(solver.Measure());
  if (!system.is_factored) HETD_RETURN_IF_ERROR(solver.Factor());
  HETD_RETURN_IF_ERROR(solver.Finish());
  return std::move(solver.report_);
}

Solver::Solver(const Job& job, const System& system, const SolveOptions& options, Buffer scalars)
    : job_(job),
      system_(system),
      options_(options),
      scalars_(std::move(scalars)),
      deadline_(absl::Now() + options.timeout) {}

// The estimate needs ‖a‖₁ from before a is overwritten, and a norm shows up NaN and infinity.
absl::Status Solver::Measure() {
  Graph graph;
  if (!system_.is_factored) {
    graph.Add(TiledNorm1(system_.a, a_norm(), options_.tile));
    graph.AddResult("a", a_norm());
  }
  if (system_.b) {
    graph.Add(TiledNorm1(*system_.b, b_norm(), options_.tile));
    graph.AddResult("b", b_norm());
  }
  HETD_ASSIGN_OR_RETURN(const RunReport norms, Complete(graph));
  if (!system_.is_factored && !std::isfinite(norms.results.at("a"))) {
    return absl::InvalidArgumentError(
        "a holds NaN or infinity, or entries so large that its norm overflows");
  }
  HETD_ASSIGN_OR_RETURN(const bool is_finite, IsFinite(norms));
  return is_finite ? absl::OkStatus() : absl::InvalidArgumentError("b holds NaN or infinity");
}

absl::Status Solver::Factor() {
  Graph graph;
  graph.Add(system_.pivots ? TiledLu(system_.a, *system_.pivots, options_.tile)
                           : TiledLuNoPivot(system_.a, options_.tile));
  const absl::Time start = absl::Now();
  HETD_ASSIGN_OR_RETURN(report_.factorization, Complete(graph, options_.record_dot));
  report_.factor_time = absl::Now() - start;
  return absl::OkStatus();
}

absl::Status Solver::Finish() {
  const auto& [a, is_factored, pivots, b] = system_;
  Graph graph;
  if (b)
    graph.Add(pivots ? TiledLuSolve(a, *pivots, *b, options_.tile)
                     : TiledLuNoPivotSolve(a, *b, options_.tile));
  if (!is_factored) {
    graph.Add(TiledLuRcond(a, a_norm(), rcond(), options_.tile));
    graph.AddResult("rcond", rcond());
  }
  if (b) {
    graph.Add(TiledNorm1(*b, b_norm(), options_.tile));
    graph.AddResult("b", b_norm());
  }
  HETD_ASSIGN_OR_RETURN(const RunReport finished, Complete(graph));
  if (!is_factored) report_.rcond = finished.results.at("rcond");
  report_.singular_to_working_precision =
      IsSingularToWorkingPrecision(a, pivots.has_value(), report_.rcond);
  HETD_ASSIGN_OR_RETURN(const bool is_finite, IsFinite(finished));
  if (is_finite) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrFormat("the solution is not finite: it overflowed %s (rcond %.3g)%s",
                      a.type() == ElementType::kF32 ? "f32" : "f64", report_.rcond,
                      pivots ? "" : " with no pivoting"));
}

absl::StatusOr<RunReport> Solver::Complete(const Graph& graph, bool record_dot) {
  const hetd::Run run = job_.Submit(graph, {.on = options_.on, .record_dot = record_dot});
  std::function<void(const RunReport&)> tell;
  if (options_.on_progress) {
    tell = [this](const RunReport& so_far) {
      options_.on_progress(std::min((flops_done_ + so_far.flops_done) / FlopsOf(system_), 1.0));
    };
  }
  const absl::Status status = Follow(run, deadline_, tell);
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
absl::StatusOr<bool> Solver::IsFinite(const RunReport& measured) {
  if (!system_.b || std::isfinite(measured.results.at("b"))) return true;
  const Tile& b = *system_.b;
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
