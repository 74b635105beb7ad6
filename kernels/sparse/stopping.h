// An iterative solve as a whole, for any method, operator and preconditioner: when it stops, and
// whether its answer can be trusted. docs/sparse.md states the test for users.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/fusion.h"
#include "kernels/sparse/operator.h"

namespace hetd::sparse {

// What it points to must outlive the solve.
struct Problem {
  const FusedMethod* method;
  Operator* a;
  Preconditioner m;
  scheduler::Tile b;
  scheduler::Tile x;     // Starts as the guess, and ends as the last iterate.
  scheduler::Tile work;  // From AllocateWork. What it holds does not matter.
  double tolerance;      // With 0, it takes every iteration allowed.
  int64_t max_iterations;
  // By how much a row's diagonal can exceed the weakest link that holds the row in place. An error
  // shows that much less in the residual. It is 0 if it is not known.
  double contrast = 0;
  bool is_singular = false;  // Known to be, so that any solution will do.
  // Where `project` is set, how far from zero a row's sum may be, relative to its magnitudes.
  // Entries of few digits put that much of A x outside the range.
  double noise = 0;
  // The inverse of the diagonal, to weigh the residual by, for a preconditioner that is a
  // LinearMap.
  std::optional<scheduler::Tile> weights = {};
  LinearMap* turn = nullptr;  // Multiplies by i, if the method was fused for a complex system.
  // If set, it takes from a residual on the host what a singular matrix cannot produce. The
  // second vector, if there is one, has multiplied that residual.
  std::function<void(const scheduler::Tile&, const std::optional<scheduler::Tile>&)> project = {};
};

struct Outcome {
  int64_t iterations = 0;
  double relative_residual = 0;  // ‖b − A x‖₂ / ‖b‖₂, computed afresh from x.
  // About the most that x can be off, relative to its largest element, where that was in doubt. It
  // is infinite if the iterations that estimate it did not converge.
  std::optional<double> error_estimate;
  bool blames_rounding = false;       // For a refusal that no other preconditioner would avoid.
  std::vector<std::string> warnings;  // For the user, where rounding limits the answer.
};

absl::StatusOr<std::shared_ptr<scheduler::Buffer>> AllocateWork(const FusedMethod& method,
                                                                scheduler::ElementType type,
                                                                int64_t rows,
                                                                const scheduler::Lease* lease);

// `refusal` says why there is no answer, if there is none. A task's failure goes to `steps`, and
// the other two then mean nothing. The warnings are for the caller to add.
scheduler::TaskStream Iterate(Problem problem, prepared::HostSteps* steps, Outcome* outcome,
                              absl::Status* refusal);

}  // namespace hetd::sparse
