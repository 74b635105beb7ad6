#include "kernels/fem/time_stepper.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "kernels/fem/assembly.h"

namespace hetd::fem {
namespace {

using prepared::HostSteps;
using scheduler::Group;
using scheduler::TaskStream;

constexpr double kGamma = 2 - std::numbers::sqrt2;

absl::Status CheckCapacities(const std::vector<double>& capacities, int64_t sets) {
  if (std::ssize(capacities) != sets) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "there are %d capacities for %d sets of coefficients", capacities.size(), sets));
  }
  for (const double& capacity : capacities) {
    if (std::isfinite(capacity) && capacity > 0) continue;
    return absl::InvalidArgumentError(absl::StrFormat("capacities[%d] is %g, and must be above 0",
                                                      &capacity - capacities.data(), capacity));
  }
  return absl::OkStatus();
}

}  // namespace

TaskStream TimeStepper::Prepare(HostSteps* steps, const PreparedMesh* prepared, Problem* problem,
                                const std::vector<double>* capacities, double time_step,
                                SolveOptions options, Solution* report) {
  const Mesh& mesh = problem->mesh;
  Traits traits;
  const HostSteps::Work survey = [&](Team& team) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(traits,
                          SurveyCoefficients(team, *problem, /*is_f32=*/false, options.stabilises));
    for (int64_t node = 0; node < mesh.node_count(); ++node)
      is_fixed_.push_back(problem->IsFixed(node));
    return CheckCapacities(*capacities, problem->set_count());
  };
  const auto mass_of = [&](int64_t cell, double* c) {
    const double capacity = (*capacities)[mesh.SetOf(cell, problem->set_count())];
    const Point shift =
        traits.upwinded_cells > 0 ? UpwindShift(mesh.cell(cell), problem->SetOf(cell)) : Point();
    std::fill_n(c, kCoefficients, 0.0);
    c[kReaction] = capacity / (kGamma * time_step / 2);
    for (int a = 0; a < 3; ++a) c[4 * (a + 1)] = shift[a] * c[kReaction];
  };
  const Integrand mass = {options.type, mass_of, /*has_row_sums=*/true};
  const HostSteps::Work finish = [&](Team& team) { return PrepareSolver(team, traits, options); };
  const std::vector<scheduler::Operand> none;
  co_yield Group(steps->Run(none, survey));
  co_yield Group(AssembleScalar(steps, prepared, problem, traits, options.type, &steady_));
  co_yield Group(Assemble(steps, &mesh, mass, &mass_, &report->volume));
  co_yield Group(steps->Run(none, finish));
  report->upwinded_cells = traits.upwinded_cells;
  report->method = &options.MethodFor(traits);
}

absl::Status TimeStepper::PrepareSolver(Team& team, Traits traits, const SolveOptions& options) {
  Equations both = mass_;
  const Equations& steady = steady_.equations;
  std::ranges::transform(both.values, steady.values, both.values.begin(), std::plus());
  std::ranges::transform(both.sums, steady.sums, both.sums.begin(), std::plus());
  std::vector<double> unchanged(node_count());
  for (int64_t i = 0; i < node_count(); ++i) unchanged[i] = is_fixed_[i] ? 0 : NAN;
  traits.bits |= kAnyReaction;  // The mass acts as one.
  HETD_ASSIGN_OR_RETURN(
      solve_, LinearSolve::Create(team, both, unchanged, /*is_forced=*/false, traits, options));
  return absl::OkStatus();
}

absl::Status TimeStepper::CheckFixed(absl::Span<const double> fixed) const {
  for (int64_t node = 0; node < node_count(); ++node) {
    if (is_fixed_[node] != std::isnan(fixed[node])) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("node %d was %s when the stepper was made, and must stay so", node,
                        is_fixed_[node] ? "fixed" : "free"));
  }
  return absl::OkStatus();
}

TaskStream TimeStepper::Step(HostSteps* steps, const std::array<Conditions, 3>* at,
                             sparse::Limits limits, Solution* solution) const {
  const Conditions &start = (*at)[0], &inner = (*at)[1], &end = (*at)[2];
  std::vector<double> from;
  Conditions mean;
  const HostSteps::Work begin = [&](Team&) {
    from = solution->u;
    mean = start;
    for (int64_t i = 0; i < node_count(); ++i) {
      if (is_fixed_[i]) from[i] = start.fixed[i];
      mean.fixed[i] = (start.fixed[i] + inner.fixed[i]) / 2;
      mean.loads[i] = (start.loads[i] + inner.loads[i]) / 2;
    }
    return absl::OkStatus();
  };
  // The first stage has come half the way to γ. The second starts from beyond that.
  const HostSteps::Work extrapolate = [&](Team&) {
    for (int64_t i = 0; i < node_count(); ++i)
      from[i] += 2 * (solution->u[i] - from[i]) / (kGamma * (2 - kGamma));
    return absl::OkStatus();
  };
  const HostSteps::Work account = [&](Team& team) { return FindFlows(team, from, end, *solution); };
  const std::vector<scheduler::Operand> none;
  co_yield Group(steps->Run(none, begin));
  co_yield Group(EulerStep(steps, &from, &mean, limits, solution));
  co_yield Group(steps->Run(none, extrapolate));
  co_yield Group(EulerStep(steps, &from, &end, limits, solution));
  co_yield Group(steps->Run(none, account));
}

// It solves for the change, so that the tolerance is relative to that.
TaskStream TimeStepper::EulerStep(HostSteps* steps, const std::vector<double>* from,
                                  const Conditions* conditions, sparse::Limits limits,
                                  Solution* solution) const {
  std::vector<double>& u = solution->u;
  std::vector<double> change;
  const HostSteps::Work pose = [&](Team& team) -> absl::Status {
    for (int64_t i = 0; i < node_count(); ++i)
      u[i] = is_fixed_[i] ? conditions->fixed[i] : (*from)[i];
    HETD_ASSIGN_OR_RETURN(change, Residual(team, steady_.equations, u));
    HETD_ASSIGN_OR_RETURN(const std::vector<double> released, Released(team, *from, u));
    for (int64_t i = 0; i < node_count(); ++i) change[i] += conditions->loads[i] + released[i];
    return absl::OkStatus();
  };
  const HostSteps::Work apply = [&](Team&) {
    std::ranges::transform(u, change, u.begin(), std::plus());
    return absl::OkStatus();
  };
  const std::vector<scheduler::Operand> none;
  sparse::Outcome outcome;
  co_yield Group(steps->Run(none, pose));
  co_yield Group(solve_->Iterate(steps, limits, &outcome, &change));
  co_yield Group(steps->Run(none, apply));
  outcome.iterations += solution->outcome.iterations;
  solution->outcome = std::move(outcome);
}

absl::StatusOr<std::vector<double>> TimeStepper::Released(Team& team,
                                                          const std::vector<double>& from,
                                                          const std::vector<double>& u) const {
  std::vector<double> change(u.size());
  if (u == from) return change;
  std::ranges::transform(u, from, change.begin(), std::minus());
  return Residual(team, mass_, change);
}

absl::Status TimeStepper::FindFlows(Team& team, const std::vector<double>& from,
                                    const Conditions& conditions, Solution& solution) const {
  HETD_ASSIGN_OR_RETURN(const auto residual, Residual(team, steady_.equations, solution.u));
  HETD_ASSIGN_OR_RETURN(const auto released, Released(team, from, solution.u));
  solution.balance = steady_.BalanceOf(solution.u, residual);
  solution.reactions.assign(node_count(), 0);
  for (int64_t i = 0; i < node_count(); ++i) {
    solution.balance.stored -= released[i];
    if (is_fixed_[i]) solution.reactions[i] -= residual[i] + released[i] + conditions.loads[i];
  }
  return absl::OkStatus();
}

}  // namespace hetd::fem
