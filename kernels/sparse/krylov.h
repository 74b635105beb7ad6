// Runs a fused method from one residual on. It can pause, and go on as if it had not. stopping.h
// decides how far.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/sparse/fusion.h"
#include "kernels/sparse/vector_space.h"

namespace hetd::sparse {

class Krylov {
 public:
  using Tile = scheduler::Tile;

  // What it refers to must outlive it.
  struct Setup {
    const FusedMethod& method;
    Operator& a;
    const Preconditioner& m;
    VectorSpace& space;
    Tile x;
    Tile work;  // A column for each of the method's other vectors, of which r is the first.
    // Called after each iteration, or each batch of them.
    std::function<void(const Krylov&)> on_progress;
    LinearMap* turn = nullptr;  // Multiplies by i, for a complex system.
  };

  explicit Krylov(Setup setup) : setup_(std::move(setup)) {}

  // Starts from the residual in r, and multiplies it by `scale`: a power of two that keeps its
  // square in range.
  scheduler::TaskStream Start(double scale);
  // Iterates until reduction() is at most `min_reduction`, or is not finite, or iterations() is
  // at `max_iterations` in all, or the method breaks down.
  scheduler::TaskStream Continue(double min_reduction, int64_t max_iterations);
  // Brings x up to date. It comes last.
  scheduler::TaskStream End();

  // The norm of the method's residual, relative to the first.
  double reduction() const { return state_[kReduction]; }
  int64_t iterations() const { return static_cast<int64_t>(state_[kIterations]); }
  // Null if there has been none.
  const Breakdown* breakdown() const;

 private:
  // While an accelerator steers, it has the state, and `state_` is as it was before the batch.
  struct OnDevice {
    int device;
    std::shared_ptr<scheduler::Buffer> state, numbers;
  };

  scheduler::TaskStream IterateOnDevice(int device);
  scheduler::TaskStream Run(const FusedMethod::Part* part);
  scheduler::TaskStream Run(const FusedMethod::PassStep& step, Field flag);
  scheduler::TaskStream Run(const FusedMethod::MapStep& step, Field flag);
  const FusedMethod::Part& Iteration(int64_t number) const;
  Tile VectorAt(int place) const;

  const Setup setup_;
  State state_;
  std::optional<OnDevice> on_device_;
  std::vector<scheduler::Operand> operands_;  // Of the pass that is being emitted.
};

}  // namespace hetd::sparse
