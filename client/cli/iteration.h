// An iterative solve, as the commands that have one ask for it and report it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/option.h"
#include "client/cli/progress_bar.h"
#include "client/cli/report.h"
#include "hetd/sparse.h"

namespace hetd::cli {

// The worst over all right-hand sides.
struct Convergence {
  void Include(const IterationReport& solved);
  void AddTo(Report& report) const;

  int64_t iterations = 0;
  double relative_residual = 0;
  std::optional<double> error_estimate;
  std::vector<std::string> warnings;
};

struct IterationFlags {
  // Appends --preconditioner, --tolerance and --max-iterations, which point at this object.
  void AddTo(std::vector<Option>& options, const char* usual_tolerance);
  bool any() const { return !preconditioner.empty() || tolerance || most_iterations; }

  // `method` is "cg" or "bicgstab".
  IterationOptions Options(const std::string& method) const;

  std::string preconditioner;
  std::optional<double> tolerance;
  std::optional<int64_t> most_iterations;
};

// What to show on `bar` during solve number `at` of `count`.
IterativeSolver::Progress ShowIterations(ProgressBar& bar, double tolerance,
                                         int64_t most_iterations, int64_t at = 0,
                                         int64_t count = 1);

}  // namespace hetd::cli
