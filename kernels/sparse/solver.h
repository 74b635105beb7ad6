// A method and a preconditioner for one matrix, as a prepared object. It adds to stopping.h all
// that the matrix's entries tell: checks before a solve, and explanations and warnings after it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/sparse/matrix.h"
#include "kernels/sparse/multigrid/cycle.h"
#include "kernels/sparse/preconditioning.h"
#include "kernels/sparse/stopping.h"

namespace hetd::sparse {

struct Limits {
  // 1e-8 by default, and 1e-5 in f32. With 0 it takes every iteration allowed.
  std::optional<double> tolerance;
  // 10 n by default, and with a tolerance at least 10,000. With multigrid it is 1,000, or 20,000
  // for CG with given modes.
  std::optional<int64_t> max_iterations;
  // Another default, for a caller that has its own. Only a user's own tolerance is worth a warning
  // whenever rounding keeps the residual above it.
  std::optional<double> default_tolerance;
};

// Thread-safe. A failed or cancelled solve leaves it as good as before.
class Solver final : public scheduler::Prepared {
 public:
  // Refuses a matrix that is not square, or whose diagonal rules the two out, and modes that do not
  // fit it.
  static absl::StatusOr<std::shared_ptr<Solver>> Create(
      std::shared_ptr<const Matrix> matrix, const Method& method, Preconditioning preconditioning,
      const scheduler::Lease* lease, NearNullSpace modes = {}, Solves solves = Solves::kFew);
  // It checks nothing. A preconditioner that is a LinearMap must outlive it.
  Solver(std::shared_ptr<const Matrix> matrix, const Method& method, Preconditioner preconditioner);

  std::vector<std::shared_ptr<scheduler::Buffer>> buffers() const override;
  scheduler::ElementType type() const { return matrix_->given().type; }
  int64_t rows() const { return matrix_->given().rows; }

  // Builds the multigrid hierarchy, if one is wanted and there is none yet. Solve does so too.
  scheduler::TaskStream SetUp(prepared::HostSteps* steps) const;

  // Improves x, starting from what it holds. No limit is negative. b and x are columns of the
  // matrix's type and order. Finding no answer is a FailedPrecondition in `steps`, and leaves the
  // last iterate in x. It is for the caller to fail any tile. The solver must outlive the stream.
  scheduler::TaskStream Solve(scheduler::Tile b, scheduler::Tile x, Limits limits,
                              prepared::HostSteps* steps, Outcome* outcome) const;

 private:
  Solver(std::shared_ptr<const Matrix> matrix, const Method& method)
      : matrix_(std::move(matrix)), method_(method) {}

  // A preconditioner, with the method fused for it.
  struct Plan {
    Plan(const Method& source, Choice chosen, Preconditioner inverse, bool is_complex)
        : choice(std::move(chosen)),
          m(inverse),
          method(Fuse(source, /*fuses_products=*/true, m, is_complex)) {}

    Choice choice;
    Preconditioner m;  // For multigrid it is a null LinearMap, since each solve has its own.
    FusedMethod method;
  };
  struct Workspace {
    std::shared_ptr<const Plan> plan;
    std::shared_ptr<scheduler::Buffer> vectors;
    std::unique_ptr<multigrid::Cycle> cycle;
  };
  // One series of iterations with one plan.
  struct Attempt {
    std::shared_ptr<const Plan> plan;
    Limits limits;
    Outcome outcome = {};
    absl::Status refusal = {};
  };

  std::shared_ptr<const Plan> PlanFor(Choice choice) const;
  std::shared_ptr<const Plan> plan() const;
  absl::Status Adopt(std::shared_ptr<const Plan> plan, const scheduler::Lease* lease) const;
  absl::StatusOr<Workspace> TakeWork(std::shared_ptr<const Plan> plan,
                                     const scheduler::Lease* lease) const;
  void ReturnWork(Workspace work) const;

  scheduler::TaskStream SolveReal(scheduler::Tile b, scheduler::Tile x, Limits limits,
                                  prepared::HostSteps* steps, Outcome* outcome) const;
  scheduler::TaskStream TryOrFallBack(scheduler::Tile b, scheduler::Tile x,
                                      prepared::HostSteps* steps, Attempt* attempt) const;
  scheduler::TaskStream Try(scheduler::Tile b, scheduler::Tile x, prepared::HostSteps* steps,
                            Attempt* attempt) const;
  absl::Status CheckBalance(const scheduler::Tile& b, double tolerance) const;
  absl::Status Explain(scheduler::Team& team, const Attempt& attempt) const;
  std::vector<std::string> WarningsFor(const Outcome& outcome, const Limits& limits) const;
  int64_t MaxWithMultigrid() const;
  double ToleranceOf(const Limits& limits) const;

  const std::shared_ptr<const Matrix> matrix_;
  const Method& method_;
  Preconditioning wanted_ = Preconditioning::kNone;
  Solves solves_ = Solves::kFew;
  bool has_given_modes_ = false;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Plan> plan_;  // Null until SetUp, which takes `modes_`.
  mutable NearNullSpace modes_;
  // The work vectors, while no solve has them. They stay on the devices where the last left them.
  mutable Workspace spare_work_;
};

}  // namespace hetd::sparse
