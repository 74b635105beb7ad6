// Conjugate gradients and BiCGStab, as loops that emit tasks. steering.h has the numbers that steer
// them, and solver.h decides when they stop.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "kernels/sparse/blocks.h"

namespace hetd::sparse {

enum class Method : uint8_t { kCg, kBicgstab };

// A method's recurrences, from one residual on. They can pause and go on as if they had not.
class Krylov {
 public:
  // `blocks` and `vectors` must outlive it. `on_progress` is called after each iteration, or each
  // batch of them.
  Krylov(Method method, Blocks& blocks, const Blocks::Vectors& vectors,
         std::function<void(const Krylov&)> on_progress = {});

  // Starts from the residual in r, and multiplies it by `scale`: a power of two that keeps its
  // square in range. BiCGStab also multiplies it by the inverse diagonal.
  scheduler::TaskStream Start(double scale, int64_t most_iterations);
  // Iterates until reduction() is at most `least`, or not finite, or the iterations are used up, or
  // the method breaks down.
  scheduler::TaskStream Continue(double least);

  // The norm of r, relative to the first.
  double reduction() const { return state_[kResidualNorm]; }
  int64_t iterations() const { return static_cast<int64_t>(state_[kIterations]); }
  Breakdown breakdown() const {
    return static_cast<Breakdown>(static_cast<int>(state_[kBreakdown]));
  }

 private:
  scheduler::TaskStream ConjugateGradients();
  scheduler::TaskStream Bicgstab();
  scheduler::TaskStream Multiply(Vector in, Vector out, Vector against);
  scheduler::TaskStream Step(Update which);
  bool is_running() const { return !blocks_.failed() && state_[kEnded] == 0; }
  std::optional<scheduler::Tile> numbers() const;

  const Method method_;
  Blocks& blocks_;
  const Blocks::Vectors& v_;
  const std::function<void(const Krylov&)> on_progress_;
  State state_ = {};
  // While an accelerator steers, `state_` is as it was before the batch.
  std::shared_ptr<scheduler::Buffer> device_state_;
  std::shared_ptr<scheduler::Buffer> numbers_;
};

}  // namespace hetd::sparse
