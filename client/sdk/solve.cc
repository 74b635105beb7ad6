#include "hetd/solve.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/follow.h"
#include "hetd/dense.h"

namespace hetd {
namespace {

// Runs a solve's graphs one after another, against one deadline and one measure of progress.
class Stages {
 public:
  Stages(const Job& job, const SolveOptions& options, double flops, SolveReport& total)
      : job_(job), options_(options), flops_(flops), total_(total) {}

  absl::StatusOr<RunReport> Complete(const Graph& graph, bool record_dot = false) {
    const Run run = job_.Submit(graph, {.on = options_.on, .record_dot = record_dot});
    HETD_RETURN_IF_ERROR(Follow(run));
    RunReport report = run.report();
    flops_done_ += report.flops_done;
    total_.tasks += report.tasks;
    total_.bytes_copied += report.bytes_copied;
    for (const auto& [device, tasks] : report.tasks_by_device)
      total_.tasks_by_device[device] += tasks;
    return report;
  }

  // `measured` has the norm of `b`, which may have overflowed. That of b − b cannot.
  absl::StatusOr<bool> IsFinite(const Tile& b, const Tile& norm, const RunReport& measured) {
    if (std::isfinite(measured.results.at("b"))) return true;
    HETD_ASSIGN_OR_RETURN(const Buffer difference,
                          job_.CreateBuffer({b.type(), b.rows(), b.cols(), {.scratch = true}}));
    Graph graph;
    for (const double sign : {1, -1}) graph.Add(TiledAxpy(sign, b, difference));
    graph.Add(TiledNorm1(difference, norm));
    graph.AddResult("b", norm);
    HETD_ASSIGN_OR_RETURN(const RunReport report, Complete(graph));
    return report.results.at("b") == 0;
  }

 private:
  absl::Status Follow(const Run& run) const {
    std::function<void(const RunReport&)> tell;
    if (options_.on_progress) {
      tell = [this](const RunReport& so_far) {
        options_.on_progress(std::min((flops_done_ + so_far.flops_done) / flops_, 1.0));
      };
    }
    absl::Status status = internal::Follow(run, deadline_, tell);
    if (!absl::IsDeadlineExceeded(status)) return status;
    return absl::DeadlineExceededError(
        absl::StrCat("the solve timed out after ", absl::FormatDuration(options_.timeout)));
  }

  const Job& job_;
  const SolveOptions& options_;
  const absl::Time deadline_ = absl::Now() + options_.timeout;
  const double flops_;
  double flops_done_ = 0;
  SolveReport& total_;
};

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

}  // namespace

absl::StatusOr<SolveReport> Solve(const Job& job, const Tile& a, const Tile& b,
                                  const SolveOptions& options) {
  HETD_RETURN_IF_ERROR(CheckSystem(a, b));
  const auto n = static_cast<double>(a.rows());
  SolveReport report;
  Stages stages(job, options, (2 * n / 3 + 2 * static_cast<double>(b.cols()) + 11) * n * n, report);
  HETD_ASSIGN_OR_RETURN(const Buffer scalars,
                        job.CreateBuffer({a.type(), 3, 1, {.scratch = true, .name = "scalars"}}));
  HETD_ASSIGN_OR_RETURN(const Buffer pivots,
                        job.CreateVector<int32_t>(a.rows(), {.scratch = true, .name = "pivots"}));
  const Tile a_norm = scalars.tile().Rows(0, 1);
  const Tile b_norm = scalars.tile().Rows(1, 1);
  const Tile rcond = scalars.tile().Rows(2, 1);

  // The estimate needs ‖a‖₁ from before a is overwritten, and a norm shows up NaN and infinity.
  Graph measure;
  measure.Add(TiledNorm1(a, a_norm, options.tile));
  measure.Add(TiledNorm1(b, b_norm, options.tile));
  measure.AddResult("a", a_norm);
  measure.AddResult("b", b_norm);
  HETD_ASSIGN_OR_RETURN(const RunReport norms, stages.Complete(measure));
  if (!std::isfinite(norms.results.at("a"))) {
    return absl::InvalidArgumentError(
        "a holds NaN or infinity, or entries so large that its norm overflows");
  }
  HETD_ASSIGN_OR_RETURN(bool is_finite, stages.IsFinite(b, b_norm, norms));
  if (!is_finite) return absl::InvalidArgumentError("b holds NaN or infinity");

  Graph factor;
  factor.Add(options.pivoting ? TiledLu(a, pivots, options.tile) : TiledLuNoPivot(a, options.tile));
  const absl::Time start = absl::Now();
  HETD_ASSIGN_OR_RETURN(report.factorization, stages.Complete(factor, options.record_dot));
  report.factor_time = absl::Now() - start;

  Graph finish;
  finish.Add(options.pivoting ? TiledLuSolve(a, pivots, b, options.tile)
                              : TiledLuNoPivotSolve(a, b, options.tile));
  finish.Add(TiledLuRcond(a, a_norm, rcond, options.tile));
  finish.AddResult("rcond", rcond);
  finish.Add(TiledNorm1(b, b_norm, options.tile));
  finish.AddResult("b", b_norm);
  HETD_ASSIGN_OR_RETURN(const RunReport finished, stages.Complete(finish));
  report.rcond = finished.results.at("rcond");
  const double epsilon = a.type() == ElementType::kF32 ? std::numeric_limits<float>::epsilon()
                                                       : std::numeric_limits<double>::epsilon();
  // Without pivoting, the factors are those of a matrix that is further from `a`.
  report.singular_to_working_precision =
      report.rcond < epsilon / 2 * (options.pivoting ? 1 : 16 * n);
  HETD_ASSIGN_OR_RETURN(is_finite, stages.IsFinite(b, b_norm, finished));
  if (!is_finite) {
    return absl::FailedPreconditionError(
        absl::StrFormat("the solution is not finite: it overflowed %s (rcond %.3g)%s",
                        a.type() == ElementType::kF32 ? "f32" : "f64", report.rcond,
                        options.pivoting ? "" : " with no pivoting"));
  }
  return report;
}

}  // namespace hetd
