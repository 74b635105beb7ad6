// The V-cycle: an approximate inverse, as a fixed list of products. It needs no inner product, so
// the host never waits within it. For a symmetric matrix it is symmetric, as CG requires.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/sparse/multigrid/hierarchy.h"
#include "kernels/sparse/multigrid/product.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::sparse::multigrid {

// It has vectors of its own, so it serves one solve at a time.
class Cycle {
 public:
  static absl::StatusOr<std::unique_ptr<Cycle>> Create(std::shared_ptr<const Hierarchy> hierarchy,
                                                       const scheduler::Lease* lease);

  const std::vector<std::shared_ptr<scheduler::Buffer>>& vectors() const { return vectors_; }

  // z ≈ A⁻¹ r, on one of `devices` if that is leased. Both have the system's type.
  scheduler::TaskStream Apply(scheduler::Tile r, scheduler::Tile z,
                              scheduler::DeviceSet devices) const;

 private:
  explicit Cycle(std::shared_ptr<const Hierarchy> hierarchy) : hierarchy_(std::move(hierarchy)) {}

  // Appends the products that solve a level for its first vector, and returns the result's place.
  scheduler::Tile Plan(size_t level);

  const std::shared_ptr<const Hierarchy> hierarchy_;
  // Three for each level: the right-hand side, and two between which the iterate alternates.
  std::vector<std::shared_ptr<scheduler::Buffer>> vectors_;
  // One on the way down through each level, and one on the way up.
  std::vector<Chain> chains_;
};

}  // namespace hetd::sparse::multigrid
