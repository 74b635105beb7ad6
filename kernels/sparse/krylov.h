// Conjugate gradients and BiCGStab, as loops that emit tasks. steering.h has the numbers that steer
// them.
#pragma once

#include <cstdint>

#include "kernels/sparse/blocks.h"

namespace hetd::sparse {

enum class Method : uint8_t { kCg, kBicgstab };

// How many vectors a method needs beside x, b and the diagonal.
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
};

// Reaching the limit is no failure: the outcome tells. A breakdown fails x and the outcome.
scheduler::TaskStream Iterate(Problem problem, scheduler::Machine machine);

// y = A x
scheduler::TaskStream Multiply(SlicedMatrix a, scheduler::Tile x, scheduler::Tile y,
                               scheduler::Machine machine);

}  // namespace hetd::sparse
