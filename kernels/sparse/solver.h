// An iterative solve as a whole: when it stops, and whether its answer can be trusted.
// docs/sparse.md states the test for users.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/sparse/krylov.h"
#include "scheduler/placement/machine.h"

namespace hetd::sparse {

// The columns of a request's `work`.
constexpr int WorkVectors(Method method) { return method == Method::kCg ? 3 : 6; }

struct Problem {
  Method method;
  SlicedMatrix a;
  std::optional<scheduler::Tile> inverse_diagonal;  // For Jacobi's preconditioner.
  scheduler::Tile b;
  scheduler::Tile x;        // Starts as the guess.
  scheduler::Tile work;     // A column for each work vector.
  scheduler::Tile outcome;  // In f64: the iterations, and ‖b − A x‖₂ / ‖b‖₂.
  double tolerance;
  int64_t most_iterations;
  // By how much a row's diagonal can exceed the weakest link that holds the row in place. An error
  // shows that much less in the residual. It is 0 if it is not known.
  double contrast;
  bool is_singular;    // Known to be, so that any solution will do.
  bool keeps_iterate;  // If it finds no answer, x is the last iterate, and only the outcome fails.
};

// Unless it finds the answer, it fails x and the outcome.
scheduler::TaskStream Iterate(Problem problem, scheduler::Machine machine);

// y = A x
scheduler::TaskStream Multiply(SlicedMatrix a, scheduler::Tile x, scheduler::Tile y,
                               scheduler::Machine machine);

}  // namespace hetd::sparse
