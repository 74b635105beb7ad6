// A scalar finite-element problem over time, on arrays of your own: capacity × ∂u/∂t is added to
// the equation of fem.h. The method is TR-BDF2, which is of second order and L-stable.
//
//   auto stepper = TimeStepper::Create(mesh, {coefficients, capacities, fixed}, 0.1).value();
//   for (int i = 0; i < 100; ++i) u = stepper.Step(u, 0.1 * i).value().u;
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hetd/fem.h"

namespace hetd {

struct TransientProblem {
  // Is given a time, and one value and one load for each node. They start as `fixed` and as zeros,
  // and it changes those that vary. The same nodes must stay fixed.
  using Conditions =
      std::function<absl::Status(double time, absl::Span<double> fixed, absl::Span<double> loads)>;

  absl::Span<const double> coefficients;  // As in FemProblem, as are `fixed` and `fluxes`.
  absl::Span<const double> capacities;    // One for each set of coefficients.
  absl::Span<const double> fixed;
  std::vector<Flux> fluxes = {};
  Conditions conditions = {};
};

// A handle on the executor's matrices and solver for one problem and one length of step. Use it
// from one thread at a time.
class TimeStepper {
 public:
  // It works in f64 only. Convection gets upwinding, but none of a steady solve's further steps.
  static absl::StatusOr<TimeStepper> Create(const PreparedMesh& mesh,
                                            const TransientProblem& problem, double time_step,
                                            const FemOptions& options = {});

  // The run that prepared it.
  const RunReport& run() const { return run_; }

  // The solution one step after `time`, when it was `u`. At the fixed nodes, `u` is ignored.
  absl::StatusOr<FemSolution> Step(absl::Span<const double> u, double time,
                                   const RunOptions& options = {});

 private:
  TimeStepper() = default;

  absl::Status WriteConditions(double time);

  double time_step_ = 0;
  FemOptions options_;
  std::vector<double> known_;
  TransientProblem::Conditions conditions_;
  RunReport run_;
  FemSolution system_;  // What every step has in common.
  std::optional<Buffer> handle_, u_, fixed_, loads_, reactions_;
};

}  // namespace hetd
