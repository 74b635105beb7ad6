// Solving a dense system in one call.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hetd/job.h"
#include "hetd/run.h"
#include "hetd/tile.h"

namespace hetd {

struct SolveOptions {
  bool pivoting = true;
  int64_t tile = 0;             // An edge length. 0 leaves the choice to the executor.
  std::vector<std::string> on;  // As in RunOptions.
  // When it passes, the work is cancelled and the result is DeadlineExceeded.
  absl::Duration timeout = absl::InfiniteDuration();
  bool record_dot = false;  // Of the factorisation.
  // Called on the calling thread, about ten times a second, with the fraction done.
  std::function<void(double)> on_progress;
};

struct SolveReport {
  // An estimate of 1 / cond₁(a). Below the unit roundoff of a's type, or 16 n times that without
  // pivoting, the solution may have no correct digit, whatever its residual.
  double rcond = 0;
  bool singular_to_working_precision = false;

  absl::Duration factor_time;  // At the client.
  RunReport factorization;

  // Over the norm, the factorisation, the triangular solves and the condition estimate.
  int64_t tasks = 0;
  std::map<std::string, int64_t> tasks_by_device;
  int64_t bytes_copied = 0;
};

// Solves a x = b in place: `a` becomes its LU factors and `b`, a right-hand side in each column,
// becomes x. Mismatched shapes, NaN and infinity are refused with both untouched. A zero pivot is
// FailedPrecondition, names its column, and leaves b untouched. So is an x that overflows.
absl::StatusOr<SolveReport> Solve(const Job& job, const Tile& a, const Tile& b,
                                  const SolveOptions& options = {});

}  // namespace hetd
