// Solves a scalar problem's equations by an iterative method, after taking out the fixed values and
// any contrast between materials.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/fem/csr.h"
#include "kernels/fem/free_system.h"
#include "kernels/fem/islands.h"
#include "kernels/fem/problem.h"
#include "kernels/fem/refinement.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/solver.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::fem {

struct SolveOptions {
  const sparse::Method& MethodFor(const Traits& traits) const;

  scheduler::ElementType type;  // Of the integration and the iterations.
  bool stabilises;
  const sparse::Method* method;  // If it is null, the coefficients decide.
  sparse::Preconditioning preconditioning;
  sparse::Solves solves = sparse::Solves::kFew;
};

// It never changes. Its streams do nothing once a step has failed, and pass their own failure to
// `steps`.
class LinearSolve {
 public:
  // `fixed` has a value or NaN for each of the first rows, which are the mesh's nodes. Unless
  // `is_forced`, sources and fluxes are left out.
  static absl::StatusOr<LinearSolve> Create(Team& team, const Mesh& mesh, const Equations& whole,
                                            absl::Span<const double> fixed, bool is_forced,
                                            const Traits& traits, const SolveOptions& options);

  // Whether the contrast is too high for f32. Then it cannot iterate.
  bool needs_f64() const { return !islands_.empty() && solver_ == nullptr; }
  std::vector<std::shared_ptr<scheduler::Buffer>> buffers() const;

  const Stiffness& stiffness() const { return stiffness_; }

  // Sets `u` to a value for every row of the whole system.
  scheduler::TaskStream Iterate(prepared::HostSteps* steps, sparse::Limits limits,
                                sparse::Outcome* outcome, PreciseField* u) const;
  // Adds to the free values of `u` what cancels its residual in the whole system.
  scheduler::TaskStream Correct(prepared::HostSteps* steps, const Residual* residual,
                                sparse::Limits limits, sparse::Outcome* outcome,
                                PreciseField* u) const;
  // Corrects `u` until its flows balance. `measure` must set `residual` to that of `u`. `past_span`
  // is as for Residual::ImbalanceOf.
  scheduler::TaskStream Refine(prepared::HostSteps* steps, const prepared::HostSteps::Work* measure,
                               const Residual* residual, double past_span, sparse::Limits limits,
                               sparse::Outcome* outcome, PreciseField* u) const;

 private:
  LinearSolve() = default;

  // `x` starts as a right-hand side for the solver.
  scheduler::TaskStream AddSolution(prepared::HostSteps* steps, std::vector<double>* x,
                                    sparse::Limits limits, sparse::Outcome* outcome,
                                    PreciseField* u) const;

  scheduler::ElementType type_ = scheduler::ElementType::kF64;
  Stiffness stiffness_;
  std::vector<double> known_;  // `fixed`, for all rows.
  FreeSystem free_;            // Without its matrix.
  Islands islands_;
  std::shared_ptr<sparse::Solver> solver_;  // Null if every unknown is fixed.
};

}  // namespace hetd::fem
