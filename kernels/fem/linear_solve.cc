#include "kernels/fem/linear_solve.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/status_macros.h"
#include "kernels/prepared/handle.h"

namespace hetd::fem {

using prepared::ElementsOf;
using prepared::HostSteps;
using scheduler::ElementType;
using scheduler::Group;
using scheduler::Operand;
using scheduler::TaskStream;
using scheduler::Tile;

TaskStream LinearSolve::Prepare(HostSteps* steps) {
  return steps->Run({}, [this](Team& team) { return Reduce(team); });
}

absl::Status LinearSolve::Reduce(Team& team) {
  known_.assign(fixed_.begin(), fixed_.end());
  known_.resize(whole_.rows(), NAN);
  HETD_ASSIGN_OR_RETURN(free_, FreeSystem::Create(team, whole_, known_, is_forced_));
  if (free_.unknowns.empty()) return absl::OkStatus();
  const Equations equations = std::move(free_.equations);
  HETD_RETURN_IF_ERROR(Pack(team, equations));
  if (!MayHaveIslands()) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(islands_, Islands::Find(team, equations));
  if (islands_.empty()) return absl::OkStatus();
  a_ = nullptr;
  if (needs_f64()) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(const Equations transformed, islands_.Transform(team, equations));
  return Pack(team, transformed);
}

absl::Status LinearSolve::Pack(Team& team, const Equations& equations) {
  const Pattern pattern = equations.pattern();
  const sparse::Csr csr = {pattern.rows(), pattern.starts, pattern.columns,
                           absl::MakeConstSpan(equations.values)};
  HETD_ASSIGN_OR_RETURN(a_, sparse::Matrix::Pack(csr, type_, team));
  HETD_ASSIGN_OR_RETURN(b_, prepared::Allocate(team.lease(), "b", type_, pattern.rows()));
  HETD_ASSIGN_OR_RETURN(x_, prepared::Allocate(team.lease(), "x", type_, pattern.rows()));
  const absl::Span<const double> rhs = equations.rhs;
  return type_ == ElementType::kF32 ? Copy(team, rhs, ElementsOf<float>(Tile::Of(*b_)).data())
                                    : Copy(team, rhs, ElementsOf<double>(Tile::Of(*b_)).data());
}

bool LinearSolve::MayHaveIslands() const {
  const bool is_f32 = type_ == ElementType::kF32;
  // Flat prisms and hexahedra hide the contrast, and their strong ties cancel among themselves.
  // In one material, islands of them would only slow the iteration.
  if (!is_f32 && !a_->contrast() && !traits_.HasAny(kAnyReaction | kOtherMaterial)) return false;
  return a_->contrast().value_or(HUGE_VAL) > (is_f32 ? 1e3 : 1e5) &&
         !traits_.HasAny(kTooAnisotropic);
}

TaskStream LinearSolve::Iterate(HostSteps* steps, const sparse::Method* method,
                                sparse::Preconditioning preconditioning, sparse::Limits limits,
                                sparse::Outcome* outcome, std::vector<double>* u) {
  if (!steps->ok()) co_return;
  std::vector<Operand> solved;
  if (a_ != nullptr) {
    const auto solver =
        sparse::Solver::Create(a_, *method, preconditioning, steps->machine().lease);
    steps->Update(solver.status());
    if (!steps->ok()) co_return;
    limits.default_tolerance = type_ == ElementType::kF32 ? 1e-5 : 1e-10;
    co_yield Group((*solver)->Solve(Tile::Of(*b_), Tile::Of(*x_), limits, steps, outcome));
    solved.push_back({Tile::Of(*x_), scheduler::Access::kRead});
  }
  const HostSteps::Work expand = [&](Team&) {
    Expand(*u);
    return absl::OkStatus();
  };
  co_yield Group(steps->Run(solved, expand));
}

void LinearSolve::Expand(std::vector<double>& u) const {
  u = known_;
  std::ranges::replace_if(u, [](double value) { return std::isnan(value); }, 0);
  if (a_ == nullptr) return;
  std::vector<double> x(free_.unknowns.size());
  if (type_ == ElementType::kF32) {
    std::ranges::copy(ElementsOf<const float>(Tile::Of(*x_)), x.begin());
  } else {
    std::ranges::copy(ElementsOf<const double>(Tile::Of(*x_)), x.begin());
  }
  islands_.Restore(absl::MakeSpan(x));
  for (size_t i = 0; i < x.size(); ++i) u[free_.unknowns[i]] = free_.offset + x[i];
}

}  // namespace hetd::fem
