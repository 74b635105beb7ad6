// Solves assembled equations by an iterative method, after taking out the fixed values and any
// contrast between materials.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/fem/csr.h"
#include "kernels/fem/free_system.h"
#include "kernels/fem/islands.h"
#include "kernels/fem/problem.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/matrix.h"
#include "kernels/sparse/solver.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::fem {

// Its streams do nothing once a step has failed, and pass their own failure to `steps`.
class LinearSolve {
 public:
  // `fixed` has a value or NaN for each of the first rows. Unless `is_forced`, sources and fluxes
  // are left out.
  LinearSolve(const Equations& whole, absl::Span<const double> fixed, bool is_forced,
              scheduler::ElementType type, Traits traits)
      : whole_(whole), fixed_(fixed), is_forced_(is_forced), type_(type), traits_(traits) {}

  scheduler::TaskStream Prepare(prepared::HostSteps* steps);
  // Whether the contrast is too high for f32. Then it cannot iterate.
  bool needs_f64() const { return !islands_.empty() && type_ == scheduler::ElementType::kF32; }

  // Sets `u` to a value for every row of the whole system.
  scheduler::TaskStream Iterate(prepared::HostSteps* steps, const sparse::Method* method,
                                sparse::Preconditioning preconditioning, sparse::Limits limits,
                                sparse::Outcome* outcome, std::vector<double>* u);

 private:
  absl::Status Reduce(Team& team);
  absl::Status Pack(Team& team, const Equations& equations);
  bool MayHaveIslands() const;
  void Expand(std::vector<double>& u) const;

  const Equations& whole_;
  const absl::Span<const double> fixed_;
  const bool is_forced_;
  const scheduler::ElementType type_;
  const Traits traits_;

  std::vector<double> known_;  // `fixed_`, for all rows.
  FreeSystem free_;
  Islands islands_;
  std::shared_ptr<sparse::Matrix> a_;  // Null if every unknown is fixed.
  std::shared_ptr<scheduler::Buffer> b_, x_;
};

}  // namespace hetd::fem
