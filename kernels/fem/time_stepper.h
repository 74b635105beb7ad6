// What a time stepper's handle stands for: M ∂u/∂t + K u = f, assembled and with its solver.
//
// A step is one of TR-BDF2: the trapezoidal rule over the fraction γ = 2 − √2 of it, and then the
// backward difference of second order. That is L-stable, and it keeps the second order where fixed
// values change with time. Each stage comes down to a backward Euler step of τ = γ Δt / 2, so both
// have the matrix M / τ + K.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "kernels/fem/linear_solve.h"
#include "kernels/fem/scalar_system.h"
#include "kernels/fem/solve.h"
#include "scheduler/memory/prepared.h"

namespace hetd::fem {

// It never changes once it is prepared. Its streams pass a failure to `steps`.
class TimeStepper final : public scheduler::Prepared {
 public:
  // Each has a value for every node.
  struct Conditions {
    std::vector<double> fixed, loads;
  };

  // `capacities` has one for each set of coefficients. Of `report`, it sets what concerns no step.
  scheduler::TaskStream Prepare(prepared::HostSteps* steps, const PreparedMesh* prepared,
                                Problem* problem, const std::vector<double>* capacities,
                                double time_step, SolveOptions options, Solution* report);

  int64_t node_count() const { return std::ssize(is_fixed_); }
  std::vector<std::shared_ptr<scheduler::Buffer>> buffers() const override {
    return solve_->buffers();
  }

  // Refuses values unless they are NaN at just the same nodes as the problem's.
  absl::Status CheckFixed(absl::Span<const double> fixed) const;
  // Advances solution->u. The conditions are those at the step's start, at γ and at its end.
  scheduler::TaskStream Step(prepared::HostSteps* steps, const std::array<Conditions, 3>* at,
                             sparse::Limits limits, Solution* solution) const;

 private:
  absl::Status PrepareSolver(Team& team, Traits traits, const SolveOptions& options);
  // Solves M (u − from) / τ + K u = f.
  scheduler::TaskStream EulerStep(prepared::HostSteps* steps, const std::vector<double>* from,
                                  const Conditions* conditions, sparse::Limits limits,
                                  Solution* solution) const;
  // −M (u − from) / τ
  absl::StatusOr<std::vector<double>> Released(Team& team, const std::vector<double>& from,
                                               const std::vector<double>& u) const;
  absl::Status FindFlows(Team& team, const std::vector<double>& from, const Conditions& conditions,
                         Solution& solution) const;

  std::vector<bool> is_fixed_;
  ScalarSystem steady_;
  Equations mass_;                    // M / τ, with a right-hand side of 0.
  std::optional<LinearSolve> solve_;  // For changes that are 0 at the fixed nodes.
};

}  // namespace hetd::fem
