// Orders a factorisation's panels and updates for the machine, and chooses its tile.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "kernels/dense/steps.h"
#include "scheduler/placement/machine.h"
#include "scheduler/placement/plan.h"

namespace hetd::dense {

inline bool IsOnCores(const scheduler::Machine& machine) {
  return machine.cores > 0 && machine.accelerators == 0;
}

// All the panels and updates, in the order that suits the machine.
TaskStream Sweep(const Steps* steps, scheduler::Machine machine);

// Calls sample(rest) for a few steps, each of which stands for its neighbours. `rest` is what is
// left of a at that step. It serves for its shape, and is never touched.
scheduler::Outline OutlineOfSteps(
    const Tile& a, int64_t edge,
    absl::FunctionRef<scheduler::Outline::Stage(const Tile& rest)> sample);

// The edge and the devices for a Sweep. `edge` is 0 to leave it open. `make` gives the steps for a
// matrix and an edge, which are only measured.
scheduler::Plan PlanSweep(const std::string& name, const Tile& a, int64_t edge,
                          const scheduler::Machine& machine,
                          absl::FunctionRef<std::unique_ptr<Steps>(const Tile&, int64_t)> make);

}  // namespace hetd::dense
