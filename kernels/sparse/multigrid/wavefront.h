// Runs a chain of banded products so that each finds the last one's result, and the matrix, still
// in the cache.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "scheduler/operation/team.h"

namespace hetd::sparse::multigrid {

struct Wavefront {
  // Does the items from `first` to `end` of one stage.
  using Body = absl::FunctionRef<void(int stage, int64_t first, int64_t end)>;

  // Whether the team's workers can each have a range that is wide enough.
  bool Suits(const scheduler::Team& team) const;

  // Calls `body` on each item of each stage once. An item comes after those of earlier stages that
  // lie within `reach` of it, so two vectors are enough for stages to alternate between.
  // Requires Suits(team).
  absl::Status Run(scheduler::Team& team, Body body) const;

  int stages;
  int64_t items;
  int64_t reach;
  int64_t grain;  // The items that a stage does before the next has its turn.
};

}  // namespace hetd::sparse::multigrid
