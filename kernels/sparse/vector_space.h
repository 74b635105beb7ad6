// The operations on a system's vectors. Each is a task for each of the operator's blocks of rows,
// on that block's device.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "absl/types/span.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/operator.h"
#include "kernels/sparse/steering.h"
#include "scheduler/operation/kernel.h"

namespace hetd::sparse {

// The same kernel under another name, for tasks that are steered. Those that follow the end of an
// iteration do nothing, which must not teach the cost model that the others are fast.
template <const scheduler::Kernel& (*kKernel)()>
const scheduler::Kernel& SteeredTwin() {
  static const scheduler::Kernel& kernel = *[] {
    auto* const twin = new scheduler::Kernel(kKernel());
    twin->name += "_ahead";
    return twin;
  }();
  return kernel;
}

// Each of its streams must run to its end before the next is made.
class VectorSpace {
 public:
  using Tile = scheduler::Tile;
  using PointwiseVectors = std::array<std::optional<Tile>, kPointwiseVectors>;

  // `a` and `steps` must outlive it. A failed task shows in `steps` at the next Total.
  VectorSpace(scheduler::ElementType type, const Operator& a, prepared::HostSteps& steps)
      : type_(type), a_(a), steps_(steps) {}

  scheduler::ElementType type() const { return type_; }
  prepared::HostSteps& steps() const { return steps_; }

  // `vectors` are the whole ones, by their roles, and must outlive the stream.
  scheduler::TaskStream Run(Pass pass, absl::Span<const scheduler::Operand> vectors,
                            std::optional<Tile> diagonal, std::optional<Tile> numbers);
  scheduler::TaskStream Run(Pointwise which, PointwiseVectors vectors, double a = 0, double b = 0);

  // Where the latest tasks with sums have left them.
  Tile partial_sums();
  // Waits for those tasks, and sets sums().
  scheduler::Call Total();
  const Sums& sums() const { return sums_; }

  // The accelerator that has all the rows, if there is one and it can steer an iteration.
  std::optional<int> SteeringDevice() const;

 private:
  const scheduler::ElementType type_;
  const Operator& a_;
  prepared::HostSteps& steps_;
  std::shared_ptr<scheduler::Buffer> partial_sums_;
  Sums sums_ = {};
};

}  // namespace hetd::sparse
