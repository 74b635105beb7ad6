// What the operations on meshes share: reading a client's arrays and options, and announcing the
// results.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/sparse/solver.h"
#include "scheduler/memory/tile.h"
#include "scheduler/placement/machine.h"

namespace hetd::fem {

// A copy of a compact tile of f64, which must be finite; or if there is no tile, `count` zeros.
absl::StatusOr<std::vector<double>> ReadFinite(const char* name,
                                               const std::optional<scheduler::Tile>& tile,
                                               int64_t count = 0);
// A copy of `count` values, each of which is finite or NaN.
absl::StatusOr<std::vector<double>> ReadFixed(const scheduler::Tile& tile, int64_t count);

// These take the arguments of any operation that iterates.
sparse::Preconditioning PreconditioningOf(const auto& args) {
  return static_cast<sparse::Preconditioning>(args.preconditioner);
}
sparse::Limits LimitsOf(const auto& args) {
  sparse::Limits limits;
  if (args.tolerance >= 0) limits.tolerance = args.tolerance;
  if (args.max_iterations >= 0) limits.max_iterations = args.max_iterations;
  return limits;
}

void AnnounceOutcome(const scheduler::Machine& machine, const sparse::Outcome& outcome);

}  // namespace hetd::fem
