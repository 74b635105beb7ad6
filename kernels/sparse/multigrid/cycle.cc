#include "kernels/sparse/multigrid/cycle.h"

#include <utility>

#include "base/status_macros.h"
#include "kernels/prepared/handle.h"

namespace hetd::sparse::multigrid {

using scheduler::Tile;

absl::StatusOr<std::unique_ptr<Cycle>> Cycle::Create(std::shared_ptr<const Hierarchy> hierarchy,
                                                     const scheduler::Lease* lease) {
  std::unique_ptr<Cycle> cycle(new Cycle(std::move(hierarchy)));
  const std::vector<Hierarchy::Stage>& stages = cycle->hierarchy_->stages;
  for (const Hierarchy::Stage& stage : stages) {
    // A level that is solved directly may have a wider type than the one that takes its result.
    for (const auto type : {stage.a.type(), stages.front().a.type(), stages.front().a.type()}) {
      HETD_ASSIGN_OR_RETURN(
          cycle->vectors_.emplace_back(),
          prepared::Allocate(lease, "multigrid", type, stage.a.nodes * stage.a.height));
    }
  }
  cycle->chains_.push_back(
      {{.m = &cycle->hierarchy_->entry, .out = Tile::Of(*cycle->vectors_.front())}});
  cycle->Plan(0);
  return cycle;
}

Tile Cycle::Plan(size_t level) {
  const auto& [a, weights, restriction, prolongation] = hierarchy_->stages[level];
  const Tile b = Tile::Of(*vectors_[3 * level]);
  Tile next = Tile::Of(*vectors_[3 * level + 1]), spare = Tile::Of(*vectors_[3 * level + 2]);
  if (weights.empty()) {
    chains_.push_back({{.m = &a, .in = b, .out = next}});  // Its rows are unknowns, not nodes.
    return next;
  }
  // The iterate is `factor` times x. So the first step from zero costs nothing.
  Tile x = b;
  double factor = weights.front();
  const auto advance = [&](Product product) {
    product.out = x = next;
    chains_.back().push_back(product);
    std::swap(next, spare);
    factor = 1;
  };
  const auto smooth = [&, matrix = &a](double weight) {
    advance({.m = matrix,
             .in = x,
             .alpha = -weight * factor,
             .u = x,
             .beta = factor,
             .v = b,
             .gamma = weight});
  };

  for (size_t k = 1; k < weights.size(); ++k) smooth(weights[k]);
  if (restriction && prolongation) {
    chains_.back().push_back({.m = &a, .in = x, .out = next, .alpha = -factor, .u = b});
    chains_.push_back(
        {{.m = &*restriction, .in = next, .out = Tile::Of(*vectors_[3 * level + 3])}});
    const Tile correction = Plan(level + 1);
    chains_.emplace_back();
    advance({.m = &*prolongation,
             .in = correction,
             .alpha = hierarchy_->overcorrection,
             .u = x,
             .beta = factor});
  }
  for (size_t k = weights.size(); k-- > 0;) smooth(weights[k]);
  return x;
}

scheduler::TaskStream Cycle::Apply(Tile r, Tile z, scheduler::DeviceSet devices) const {
  for (size_t i = 0; i < chains_.size(); ++i) {
    Chain chain = chains_[i];
    if (i == 0) chain.front().in = r;
    if (i + 1 == chains_.size()) {
      chain.back().out = z;
      chain.back().scale = hierarchy_->scale;
    }
    scheduler::Call task = TaskOf(chain);
    task.order.preferred = devices;
    co_yield std::move(task);
  }
}

}  // namespace hetd::sparse::multigrid
