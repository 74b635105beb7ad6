// An iterative solve, as the commands that have one ask for it and report it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/option.h"
#include "client/cli/report.h"
#include "hetd/sparse.h"

namespace hetd::cli {

// The worst over all right-hand sides.
struct Convergence {
  void AddTo(Report& report) const;

  int64_t iterations = 0;
  double relative_residual = 0;
  bool has_stalled = false;  // At the floor that rounding sets, above the tolerance.
};

struct IterationFlags {
  // Appends --preconditioner, --tolerance and --max-iterations, which point at this object.
  void AddTo(std::vector<Option>& options, const char* usual_tolerance);
  bool any() const { return !preconditioner.empty() || tolerance || most_iterations; }

  // Solves for each column of `b`, from the guess in `x`, with a progress bar. `method` is "cg" or
  // "bicgstab", and `usual_tolerance` is for f64. Not converging is FailedPrecondition, and gives
  // the residual. The time that `work` has counts towards the timeout.
  absl::StatusOr<Convergence> Iterate(const Job& job, const SparseMatrix& a, const Tile& b,
                                      const Tile& x, const std::string& method,
                                      double usual_tolerance, const ComputeOptions& compute,
                                      Work& work) const;

  std::string preconditioner;
  std::optional<double> tolerance;
  std::optional<int64_t> most_iterations;
};

}  // namespace hetd::cli
