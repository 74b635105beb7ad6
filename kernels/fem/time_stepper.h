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
#include "kernels/fem/maximum_principle.h"
#include "kernels/fem/scalar_system.h"
#include "kernels/fem/solve.h"
#include "scheduler/memory/prepared.h"

namespace hetd::fem {

// It never changes once it is prepared. Its streams pass a failure to `steps`.
class TimeStepper final : public scheduler::Prepared {
 public:
  struct Conditions {
    std::vector<double> fixed, loads;  // For every node.
    std::vector<double> ambients;      // As in a Problem.
  };

  // What a run passes from step to step. It starts empty.
  struct History {
    Range reach;  // The values that the exact solution can have taken.
    Range taken;  // Those that u has taken. Unlike the first, it is bounded even with a source.
  };

  // `capacities` has one for each set of coefficients. Of `report`, it sets what concerns no step.
  scheduler::TaskStream Prepare(prepared::HostSteps* steps, const PreparedMesh* prepared,
                                Problem* problem, const std::vector<double>* capacities,
                                double time_step, SolveOptions options, Solution* report);

  int64_t node_count() const { return std::ssize(is_fixed_); }
  int64_t face_count() const { return std::ssize(steady_.given_inflows); }
  int64_t point_count() const { return point_count_; }
  std::vector<std::shared_ptr<scheduler::Buffer>> buffers() const override {
    return solve_->buffers();
  }

  // Refuses values unless they are NaN at just the same nodes as the problem's.
  absl::Status CheckFixed(absl::Span<const double> fixed) const;
  // Advances solution->u. The conditions are those at the step's start, at γ and at its end.
  // It widens `history` for this step, and a result beyond its `reach` draws a warning.
  scheduler::TaskStream Step(prepared::HostSteps* steps, const std::array<Conditions, 3>* at,
                             sparse::Limits limits, History* history, Solution* solution) const;

 private:
  // M (u − from) / τ + K u = f
  struct Stage {
    PreciseField from;
    const Conditions* conditions;
    double past_span = 0;  // Of the values that the run has met.
    Flows flows = {};      // As they were last measured.
  };

  absl::Status PrepareSolver(Team& team, const Mesh& mesh, Traits traits,
                             const SolveOptions& options);
  scheduler::TaskStream EulerStep(prepared::HostSteps* steps, Stage* stage, bool refines,
                                  sparse::Limits limits, Solution* solution) const;
  absl::Status Measure(Team& team, const PreciseField& u, Stage& stage) const;
  // Whether the residual, as it was last measured, is too small to be worth a solve.
  bool IsAtRest(const Stage& stage) const;

  std::vector<bool> is_fixed_;
  int64_t point_count_ = 0;  // The faces' quadrature points.
  ScalarSystem steady_;
  Equations mass_;                    // M / τ, with a right-hand side of 0.
  std::optional<LinearSolve> solve_;  // For changes that are 0 at the fixed nodes.
  double weakest_tie_ = 0;            // In K alone, or in the whole system.
  double least_mass_ = 0;             // On the diagonal of M / τ.
  std::optional<MaximumPrinciple> principle_;
};

}  // namespace hetd::fem
