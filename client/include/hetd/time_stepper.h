// A scalar finite-element problem over time, on arrays of your own: capacity × ∂u/∂t is added to
// the equation of fem.h. The method is TR-BDF2, which is of second order and L-stable.
//
//   auto stepper = TimeStepper::Create(mesh, {coefficients, capacities, fixed}, 0.1).value();
//   for (int i = 0; i < 100; ++i) u = stepper.Step(u, 0.1 * i).value().u;
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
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
  // Is given a time, the number of one of `fluxes`, and its ambient value at each quadrature point,
  // which it may change.
  using Ambients = std::function<absl::Status(double time, size_t flux, absl::Span<double> values)>;

  absl::Span<const double> coefficients;  // As in FemProblem, as are `fixed` and `fluxes`.
  absl::Span<const double> capacities;    // One for each set of coefficients.
  absl::Span<const double> fixed;
  std::vector<Flux> fluxes = {};
  Conditions conditions = {};
  Ambients ambients = {};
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
  //
  // If `u` is the last step's result, the run goes on from that with its remainder. Otherwise a new
  // one begins. There is a warning that begins "u reaches" if the result has a value that the exact
  // solution of the run cannot have.
  absl::StatusOr<FemSolution> Step(absl::Span<const double> u, double time,
                                   const RunOptions& options = {});

 private:
  struct State;

  TimeStepper() = default;

  RunReport run_;
  std::shared_ptr<State> state_;
};

}  // namespace hetd
