#include "client/cli/iteration.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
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
       {"--max-iterations", "N",
        "The most (default: 10 n or 10000); with tolerance 0, exactly these",
        SetOptionalInteger(most_iterations, 0)}});
}

void Convergence::Include(const IterationReport& solved) {
  iterations = std::max(iterations, solved.iterations);
  relative_residual = std::max(relative_residual, solved.relative_residual);
  error_estimate = std::max(error_estimate, solved.error_estimate);
  if (solved.warnings.size() > warnings.size()) warnings = solved.warnings;
}

void Convergence::AddTo(Report& report) const {
  report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
  if (error_estimate && std::isfinite(*error_estimate))
    report.json.SetReal("error_estimate", *error_estimate);
  report.json.SetInteger("iterations", iterations);
  report.json.SetReal("relative_residual", relative_residual);
  report.AddLine("residual", absl::StrFormat("%.3g of the right-hand side, after %d iterations",
                                             relative_residual, iterations));
}

IterationOptions IterationFlags::Options(const std::string& method) const {
  using enum IterationOptions::Method;
  return {method == "cg" ? kCg : kBicgstab, preconditioner != "none", tolerance, most_iterations};
}

IterativeSolver::Progress ShowIterations(ProgressBar& bar, double tolerance,
                                         int64_t most_iterations, int64_t at, int64_t count) {
  return [=, &bar](int64_t iterations, double residual) {
    // The residual falls by about the same factor in each iteration.
    const double done =
        std::max(static_cast<double>(iterations) / std::max<int64_t>(most_iterations, 1),
                 std::log(residual) / std::log(tolerance));
    bar.Update((at + std::min(done, 1.0)) / count,
               absl::StrFormat("iteration %d, residual %.2e", iterations, residual));
  };
}

}  // namespace hetd::cli
