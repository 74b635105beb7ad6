#include "kernels/fem/linear_solve.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/status_macros.h"
#include "kernels/fem/iteration.h"

namespace hetd::fem {
namespace {

using prepared::HostSteps;
using scheduler::ElementType;
using scheduler::Group;

bool MayHaveIslands(const sparse::Matrix& a, const Traits& traits) {
  const bool is_f32 = a.type() == ElementType::kF32;
  // Flat prisms and hexahedra hide the contrast, and their strong ties cancel among themselves.
  // In one material, islands of them would only slow the iteration.
  if (!is_f32 && !a.contrast() && !traits.HasAny(kAnyReaction | kAnyTransfer | kOtherMaterial))
    return false;
  return a.contrast().value_or(HUGE_VAL) > (is_f32 ? 1e3 : 1e5) && !traits.HasAny(kTooAnisotropic);
}

}  // namespace

const sparse::Method& SolveOptions::MethodFor(const Traits& traits) const {
  return method != nullptr ? *method : traits.HasAny(kUnfitForCg) ? sparse::kBicgstab : sparse::kCg;
}

absl::StatusOr<LinearSolve> LinearSolve::Create(Team& team, const Equations& whole,
                                                absl::Span<const double> fixed, bool is_forced,
                                                const Traits& traits, const SolveOptions& options) {
  LinearSolve system;
  system.known_.assign(fixed.begin(), fixed.end());
  system.known_.resize(whole.rows(), NAN);
  HETD_ASSIGN_OR_RETURN(system.free_, FreeSystem::Create(team, whole, system.known_, is_forced));
  if (system.free_.unknowns.empty()) return system;
  Equations equations = std::exchange(system.free_.equations, {});
  system.free_.equations.rhs = std::move(equations.rhs);
  HETD_ASSIGN_OR_RETURN(auto a, Pack(team, equations, options.type));
  if (MayHaveIslands(*a, traits)) {
    HETD_ASSIGN_OR_RETURN(system.islands_, Islands::Find(team, equations));
  }
  if (!system.islands_.empty()) {
    if (options.type == ElementType::kF32) return system;
    a = nullptr;
    HETD_ASSIGN_OR_RETURN(const Equations transformed, system.islands_.Transform(team, equations));
    HETD_ASSIGN_OR_RETURN(a, Pack(team, transformed, options.type));
  }
  HETD_ASSIGN_OR_RETURN(system.solver_,
                        sparse::Solver::Create(std::move(a), options.MethodFor(traits),
                                               options.preconditioning, team.lease()));
  return system;
}

std::vector<std::shared_ptr<scheduler::Buffer>> LinearSolve::buffers() const {
  if (solver_ == nullptr) return {};
  return solver_->buffers();
}

scheduler::TaskStream LinearSolve::Iterate(HostSteps* steps, sparse::Limits limits,
                                           sparse::Outcome* outcome, std::vector<double>* u) const {
  const std::vector<int32_t>& rows = free_.unknowns;
  std::vector<double> x;
  const HostSteps::Work reduce = [&](Team&) {
    x = free_.equations.rhs;
    for (size_t i = 0; i < x.size() && !u->empty(); ++i) x[i] += (*u)[rows[i]];
    islands_.TransformRhs(absl::MakeSpan(x));
    return absl::OkStatus();
  };
  const HostSteps::Work expand = [&](Team&) {
    *u = known_;
    std::ranges::replace_if(*u, [](double value) { return std::isnan(value); }, 0);
    islands_.Restore(absl::MakeSpan(x));
    for (size_t i = 0; i < x.size(); ++i) (*u)[rows[i]] = free_.offset + x[i];
    return absl::OkStatus();
  };
  const std::vector<scheduler::Operand> none;
  co_yield Group(steps->Run(none, reduce));
  if (solver_ != nullptr) co_yield Group(SolveInPlace(steps, solver_.get(), limits, &x, outcome));
  co_yield Group(steps->Run(none, expand));
}

}  // namespace hetd::fem
