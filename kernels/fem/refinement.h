// Iterative refinement of a solution, until its flows or forces balance at every node.
//
// A solver stops when its residual is small beside the right-hand side, which a good conductor at a
// fixed value makes far larger than any true flow. The values are then right, and their differences
// may not be. So the residual is taken again from a PreciseField, and each node's is held against
// the flows that meet there. Mostly it passes, and nothing more is solved.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/fem/parallel.h"
#include "kernels/fem/precise_field.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/solver.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::fem {

// The greatest ratio of a free row's net flow to its gross.
struct Imbalance {
  double present = 0;
  // The same, where flows that have all but died away count as no less than a millionth of what the
  // past could drive. Rounding may hide those without harm.
  double with_past = 0;
};

// Of a system's equations, at some solution.
struct Residual {
  // Where next to nothing flows, the gross is what the `weakest` tie would carry across the
  // steepest place. `past_span` is the width of the range that u has come from, or 0.
  absl::StatusOr<Imbalance> ImbalanceOf(Team& team, const PreciseField& u, double weakest,
                                        absl::FunctionRef<bool(int64_t)> is_free,
                                        double past_span = 0) const;

  std::vector<double> net;    // For each row, the right-hand side less the left.
  std::vector<double> gross;  // The sum of the magnitudes of the flows that make up `net`.
  double steepest = 0;        // The greatest difference between neighbours.
};

// The scales of a system's ties.
struct Stiffness {
  void Include(double diagonal);
  void Include(const Stiffness& other);
  // A thin layer between two good conductors shows in no row's diagonal, hence the second term.
  double weakest() const { return std::min(least, greatest / material_contrast); }
  double contrast() const { return greatest / weakest(); }

  double material_contrast = 1;
  double least = HUGE_VAL, greatest = 0;  // Of the diagonal entries that are not 0.
};

struct Refinement {
  // Takes the residual of the solution as it stands, and returns its Imbalance.
  std::function<absl::StatusOr<Imbalance>(Team&)> measure;
  // Solves for that residual, and adds the result to the solution.
  std::function<scheduler::TaskStream(sparse::Limits, sparse::Outcome*)> correct;
  const char* subject;  // What a refusal says is lost.
  double contrast;      // It says this too.
};

// `limits` are those of the solve that gave `outcome`, to which it adds its iterations. It ends
// with a call of `measure`. A failure goes to `steps`.
scheduler::TaskStream Refine(prepared::HostSteps* steps, const Refinement* refinement,
                             sparse::Limits limits, sparse::Outcome* outcome);

}  // namespace hetd::fem
