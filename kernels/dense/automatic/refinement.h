// Solves with factors that are only near to a matrix, and refines the solutions against the matrix.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/dense/automatic/refined_column.h"
#include "kernels/dense/rcond.h"
#include "kernels/dense/workspace.h"

namespace hetd::dense {

struct Refinement {
  // In steps, each of which is a solve and a pass over a. After `patience` of them, it goes on only
  // while the rate so far promises every goal within `most`.
  struct Budget {
    int64_t patience;
    int64_t most;
  };

  Tile a;
  double norm_infinity;
  Operator inverse;  // By the factors.
  Tile x;            // It holds the right-hand sides, and gets the best solutions that are found.
  std::vector<Goal> goals;  // For each column.
  Budget budget;
  // If set, the solutions are of no use unless all meet their goals. Otherwise the factors are
  // meant to be good, and a first solution that fails HPL's test is left as it is, to show that
  // they are not.
  bool is_attempt;

  // The results. The accuracy is the worst among the columns whose goal is a backward error.
  bool has_met_goals = false;
  int64_t steps = 0;
  Accuracy accuracy{};
};

// The solves run on any device. The passes over a run on the host, which spares an accelerator its
// copy in double precision.
TaskStream Refine(Refinement* refinement, Workspace* room);

}  // namespace hetd::dense
