// Multigrid's cycle as a solve's preconditioner, and the device that such a solve runs on.
#pragma once

#include <memory>
#include <optional>

#include "kernels/sparse/matrix.h"
#include "kernels/sparse/multigrid/cycle.h"
#include "kernels/sparse/operator.h"
#include "scheduler/placement/machine.h"

namespace hetd::sparse {

class CycleMap final : public LinearMap {
 public:
  CycleMap(const multigrid::Cycle& cycle, scheduler::DeviceSet devices)
      : cycle_(cycle), devices_(devices) {}

  scheduler::TaskStream Apply(scheduler::Tile r, scheduler::Tile z) override {
    return cycle_.Apply(r, z, devices_);
  }

 private:
  const multigrid::Cycle& cycle_;
  const scheduler::DeviceSet devices_;
};

// Between devices, each of a cycle's tens of products would wait for the host, so the whole solve
// keeps to one. It is the fastest that has room, or none if none has.
std::optional<int> DeviceForMultigrid(std::shared_ptr<const Matrix> a,
                                      const multigrid::Hierarchy& hierarchy,
                                      const scheduler::Machine& machine);

}  // namespace hetd::sparse
