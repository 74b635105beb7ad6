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
using scheduler::TaskStream;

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

absl::StatusOr<LinearSolve> LinearSolve::Create(Team& team, const Mesh& mesh,
                                                const Equations& whole,
                                                absl::Span<const double> fixed, bool is_forced,
                                                const Traits& traits, const SolveOptions& options) {
  LinearSolve system;
  system.type_ = options.type;
  system.stiffness_.material_contrast = traits.contrast();
  const Pattern pattern = whole.pattern();
  const auto survey = [&](int64_t first, int64_t end, Stiffness& part) {
    for (int64_t row = first; row < end; ++row)
      part.Include(whole.values[pattern.PositionOf(row, row)]);
  };
  HETD_ASSIGN_OR_RETURN(const auto parts,
                        MapChunks<Stiffness>(team, pattern.rows(), kChunkCells, survey));
  for (const Stiffness& part : parts) system.stiffness_.Include(part);
  system.known_.assign(fixed.begin(), fixed.end());
  system.known_.resize(whole.rows(), NAN);
  HETD_ASSIGN_OR_RETURN(
      system.free_, FreeSystem::Create(team, whole, system.known_, mesh.node_order(), is_forced));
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
  HETD_ASSIGN_OR_RETURN(
      system.solver_,
      sparse::Solver::Create(std::move(a), options.MethodFor(traits), options.preconditioning,
                             team.lease(), {}, options.solves));
  return system;
}

std::vector<std::shared_ptr<scheduler::Buffer>> LinearSolve::buffers() const {
  if (solver_ == nullptr) return {};
  return solver_->buffers();
}

TaskStream LinearSolve::Iterate(HostSteps* steps, sparse::Limits limits, sparse::Outcome* outcome,
                                PreciseField* u) const {
  std::vector<double> rhs;
  const HostSteps::Work begin = [&](Team&) {
    rhs = free_.equations.rhs;
    *u = {known_, std::vector<double>(known_.size())};
    std::ranges::replace_if(u->values, [](double value) { return std::isnan(value); }, 0);
    for (const int32_t row : free_.unknowns) u->values[row] = free_.offset;
    islands_.TransformRhs(absl::MakeSpan(rhs));
    return absl::OkStatus();
  };
  const std::vector<scheduler::Operand> none;
  co_yield Group(steps->Run(none, begin));
  co_yield Group(AddSolution(steps, &rhs, limits, outcome, u));
}

TaskStream LinearSolve::Correct(HostSteps* steps, const Residual* residual, sparse::Limits limits,
                                sparse::Outcome* outcome, PreciseField* u) const {
  std::vector<double> rhs;
  const HostSteps::Work begin = [&](Team&) {
    rhs.reserve(free_.unknowns.size());
    for (const int32_t row : free_.unknowns) rhs.push_back(residual->net[row]);
    islands_.TransformRhs(absl::MakeSpan(rhs));
    return absl::OkStatus();
  };
  const std::vector<scheduler::Operand> none;
  co_yield Group(steps->Run(none, begin));
  co_yield Group(AddSolution(steps, &rhs, limits, outcome, u));
}

TaskStream LinearSolve::AddSolution(HostSteps* steps, std::vector<double>* x, sparse::Limits limits,
                                    sparse::Outcome* outcome, PreciseField* u) const {
  if (solver_ == nullptr) co_return;
  const HostSteps::Work add = [&](Team&) {
    islands_.AddTo(*u, free_.unknowns, *x);
    return absl::OkStatus();
  };
  const std::vector<scheduler::Operand> none;
  co_yield Group(SolveInPlace(steps, solver_.get(), limits, x, outcome));
  co_yield Group(steps->Run(none, add));
}

TaskStream LinearSolve::Refine(HostSteps* steps, const HostSteps::Work* measure,
                               const Residual* residual, double past_span, sparse::Limits limits,
                               sparse::Outcome* outcome, PreciseField* u) const {
  const auto is_free = [this](int64_t row) { return std::isnan(known_[row]); };
  const auto judge = [&](Team& team) -> absl::StatusOr<Imbalance> {
    HETD_RETURN_IF_ERROR((*measure)(team));
    return residual->ImbalanceOf(team, *u, stiffness_.weakest(), is_free, past_span);
  };
  const auto correct = [&](sparse::Limits own, sparse::Outcome* found) {
    return Correct(steps, residual, own, found, u);
  };
  const Refinement refinement = {judge, correct, "the flux in the best conductors",
                                 stiffness_.contrast()};
  limits = LimitsIn(type_, limits);
  co_yield Group(fem::Refine(steps, &refinement, limits, outcome));
}

}  // namespace hetd::fem
