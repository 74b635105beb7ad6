#include "client/cli/iteration.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/progress_bar.h"
#include "client/formats/decimal.h"

namespace hetd::cli {

void IterationFlags::AddTo(std::vector<Option>& options, const char* usual_tolerance) {
  const auto set_tolerance = [this](const std::string& text) {
    tolerance = formats::ParseReal(text);
    return tolerance >= 0 ? absl::OkStatus() : Expected("a number from 0 up", text);
  };
  options.insert(
      options.end(),
      {{"--preconditioner", "NAME", "jacobi (default) or none",
        SetChoice(preconditioner, {"none", "jacobi"})},
       {"--tolerance", "NUMBER",
        absl::StrFormat("On the relative residual (default: %s, or 1e-5 in f32)", usual_tolerance),
        set_tolerance},
       {"--max-iterations", "N", "The most (default: 10 n); with tolerance 0, exactly these",
        SetOptionalInteger(most_iterations, 0)}});
}

void Convergence::AddTo(Report& report) const {
  if (has_stalled) {
    report.warnings.push_back(
        absl::StrFormat("rounding in f32 keeps the relative residual at %.3g", relative_residual));
  }
  report.json.SetInteger("iterations", iterations);
  report.json.SetReal("relative_residual", relative_residual);
  report.AddLine("residual", absl::StrFormat("%.3g of the right-hand side, after %d iterations",
                                             relative_residual, iterations));
}

absl::StatusOr<Convergence> IterationFlags::Iterate(
    const Job& job, const SparseMatrix& a, const Tile& b, const Tile& x, const std::string& method,
    double usual_tolerance, const ComputeOptions& compute, Work& work) const {
  using enum IterationOptions::Method;
  const bool is_f32 = a.type() == ElementType::kF32;
  const IterationOptions options = {method == "cg" ? kCg : kBicgstab, preconditioner != "none",
                                    tolerance.value_or(is_f32 ? 1e-5 : usual_tolerance),
                                    most_iterations};
  HETD_ASSIGN_OR_RETURN(const auto solver, IterativeSolver::Create(job, a, options));
  const auto most = static_cast<double>(options.most_iterations.value_or(10 * a.rows()));
  ProgressBar bar(ProgressBar::kAlsoInLogs);
  Convergence worst;
  for (int64_t j = 0; j < b.cols(); ++j) {
    // The residual falls by about the same factor in each iteration.
    const auto show = [&](int64_t iterations, double residual) {
      const double done =
          std::max(iterations / most, std::log(residual) / std::log(options.tolerance));
      bar.Update((j + done) / b.cols(),
                 absl::StrFormat("iteration %d, residual %.2e", iterations, residual));
    };
    const absl::Time start = absl::Now();
    const absl::StatusOr<IterationReport> solved =
        solver.Solve(job, b.Cols(j, 1), x.Cols(j, 1),
                     {.on = compute.on, .timeout = compute.timeout - work.time}, show);
    if (absl::IsDeadlineExceeded(solved.status())) return compute.TimedOut();
    HETD_RETURN_IF_ERROR(solved.status());
    work.Add(solved->run, absl::Now() - start);
    // In f32 no one default suits every matrix.
    const bool has_stalled = !solved->converged && solved->iterations < most;
    if (!solved->converged &&
        !(has_stalled && is_f32 && !tolerance && solved->relative_residual < 1e-2)) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "no convergence: the relative residual is %.3g after %d iterations, and the tolerance "
          "%.3g%s",
          solved->relative_residual, solved->iterations, options.tolerance,
          has_stalled ? "; rounding keeps it from falling further, so raise --tolerance" : ""));
    }
    worst = {std::max(worst.iterations, solved->iterations),
             std::max(worst.relative_residual, solved->relative_residual),
             worst.has_stalled || has_stalled};
  }
  return worst;
}

}  // namespace hetd::cli
