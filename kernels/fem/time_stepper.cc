#include "kernels/fem/time_stepper.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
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
// Up to this, what the first stage's tolerance leaves is far below the differences in any cell.
constexpr double kMildContrast = 1e3;
// A decay is followed until a step would change u by less than this much of its past range.
constexpr double kRestPerSpan = 1e-24;
// No range counts as narrower, so that a decay ends well before its residual is subnormal.
constexpr double kMinSpan = 1e-200;
// What rounding leaves of flows that balance, relative to their gross.
constexpr double kFlowRounding = 16 * std::numeric_limits<double>::epsilon();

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

std::vector<double> Mean(std::vector<double> first, const std::vector<double>& second) {
  for (size_t i = 0; i < first.size(); ++i) first[i] = (first[i] + second[i]) / 2;
  return first;
}

Stiffness StiffnessOf(const Equations& equations) {
  const Pattern pattern = equations.pattern();
  Stiffness stiffness;
  for (int64_t row = 0; row < pattern.rows(); ++row)
    stiffness.Include(equations.values[pattern.PositionOf(row, row)]);
  return stiffness;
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
    for (const Flux& flux : problem->fluxes) point_count_ += std::ssize(flux.element->samples);
    HETD_ASSIGN_OR_RETURN(principle_, MaximumPrinciple::OverTime(team, *problem));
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
  const HostSteps::Work finish = [&](Team& team) {
    return PrepareSolver(team, mesh, traits, options);
  };
  const std::vector<scheduler::Operand> none;
  co_yield Group(steps->Run(none, survey));
  co_yield Group(AssembleScalar(steps, prepared, problem, traits, options.type, &steady_));
  co_yield Group(Assemble(steps, &mesh, mass, &mass_, &report->volume));
  co_yield Group(steps->Run(none, finish));
  report->upwinded_cells = traits.upwinded_cells;
  report->method = &options.MethodFor(traits);
}

absl::Status TimeStepper::PrepareSolver(Team& team, const Mesh& mesh, Traits traits,
                                        const SolveOptions& options) {
  Equations both = mass_;
  const Equations& steady = steady_.equations;
  std::ranges::transform(both.values, steady.values, both.values.begin(), std::plus());
  std::ranges::transform(both.sums, steady.sums, both.sums.begin(), std::plus());
  std::vector<double> unchanged(node_count());
  for (int64_t i = 0; i < node_count(); ++i) unchanged[i] = is_fixed_[i] ? 0 : NAN;
  traits.bits |= kAnyReaction;  // The mass acts as one.
  return steady_.films.WhileIn(both, {}, [&]() -> absl::Status {
    HETD_ASSIGN_OR_RETURN(solve_, LinearSolve::Create(team, mesh, both, unchanged,
                                                      /*is_forced=*/false, traits, options));
    weakest_tie_ = std::min(StiffnessOf(steady).least, solve_->stiffness().weakest());
    least_mass_ = StiffnessOf(mass_).least;
    return absl::OkStatus();
  });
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
                             sparse::Limits limits, History* history, Solution* solution) const {
  const Conditions &start = (*at)[0], &inner = (*at)[1], &end = (*at)[2];
  PreciseField& u = solution->u;
  Range &reach = history->reach, &taken = history->taken;
  Conditions mean;
  Stage stage = {.conditions = &mean};
  const HostSteps::Work begin = [&](Team&) {
    for (const auto& [fixed, loads, ambients] : *at)
      principle_->Widen(reach, u.values, fixed, loads, steady_.films, ambients);
    stage.from = u;
    for (int64_t i = 0; i < node_count(); ++i) {
      if (is_fixed_[i]) stage.from.Set(i, {start.fixed[i]});
    }
    principle_->Include(taken, stage.from.values);
    stage.past_span = std::max(taken.span(), std::isfinite(reach.span()) ? reach.span() : 0);
    mean = {Mean(start.fixed, inner.fixed), Mean(start.loads, inner.loads),
            Mean(start.ambients, inner.ambients)};
    return absl::OkStatus();
  };
  // The first stage has come half the way to γ. The second starts from beyond that.
  const HostSteps::Work extrapolate = [&](Team&) {
    PreciseField& from = stage.from;
    for (int64_t i = 0; i < node_count(); ++i)
      from.Set(i, from[i] + (u[i] - from[i]) * (2 / (kGamma * (2 - kGamma))));
    stage.conditions = &end;
    return absl::OkStatus();
  };
  const HostSteps::Work finish = [&](Team&) {
    solution->TakeFlows(std::move(stage.flows), [this](int64_t node) { return is_fixed_[node]; });
    if (auto warning = principle_->WarningFor(reach, taken, u.values))
      solution->outcome.warnings.push_back(*std::move(warning));
    return absl::OkStatus();
  };
  const bool has_contrast = solve_->stiffness().contrast() > kMildContrast;
  const std::vector<scheduler::Operand> none;
  co_yield Group(steps->Run(none, begin));
  co_yield Group(EulerStep(steps, &stage, /*refines=*/has_contrast, limits, solution));
  co_yield Group(steps->Run(none, extrapolate));
  co_yield Group(EulerStep(steps, &stage, /*refines=*/true, limits, solution));
  co_yield Group(steps->Run(none, finish));
}

// It solves for the change, so that the tolerance is relative to that.
TaskStream TimeStepper::EulerStep(HostSteps* steps, Stage* stage, bool refines,
                                  sparse::Limits limits, Solution* solution) const {
  PreciseField& u = solution->u;
  const HostSteps::Work measure = [&](Team& team) { return Measure(team, u, *stage); };
  bool is_at_rest = false;
  const HostSteps::Work pose = [&](Team& team) -> absl::Status {
    u = stage->from;
    for (int64_t i = 0; i < node_count(); ++i) {
      if (is_fixed_[i]) u.Set(i, {stage->conditions->fixed[i]});
    }
    HETD_RETURN_IF_ERROR(measure(team));
    is_at_rest = IsAtRest(*stage);
    return absl::OkStatus();
  };
  const std::vector<scheduler::Operand> none;
  const Residual* const residual = &stage->flows.residual;
  sparse::Outcome outcome;
  co_yield Group(steps->Run(none, pose));
  // At rest the solver gets zeros, so that it takes no iteration and still reports its choices.
  const Residual zeros = {std::vector<double>(is_at_rest ? node_count() : 0)};
  co_yield Group(solve_->Correct(steps, is_at_rest ? &zeros : residual, limits, &outcome, &u));
  if (refines && !is_at_rest)
    co_yield Group(
        solve_->Refine(steps, &measure, residual, stage->past_span, limits, &outcome, &u));
  outcome.iterations += solution->outcome.iterations;
  solution->outcome = std::move(outcome);
}

// A net flow changes u by no more than its ratio to the mass. The weakest tie keeps the flux right
// as well, where a step is too short to change u.
bool TimeStepper::IsAtRest(const Stage& stage) const {
  const auto& [net, gross, steepest] = stage.flows.residual;
  const double span = std::max(stage.past_span, kMinSpan);
  const double floor = kRestPerSpan * span * std::min(least_mass_, weakest_tie_) +
                       kFlowRounding * weakest_tie_ * steepest;
  if (!std::isfinite(floor)) return false;
  for (int64_t i = 0; i < node_count(); ++i) {
    if (!is_fixed_[i] && !(std::abs(net[i]) - kFlowRounding * gross[i] <= floor)) return false;
  }
  return true;
}

absl::Status TimeStepper::Measure(Team& team, const PreciseField& u, Stage& stage) const {
  const Conditions& conditions = *stage.conditions;
  HETD_ASSIGN_OR_RETURN(stage.flows,
                        steady_.FlowsOf(team, steady_.equations, u, conditions.ambients));
  auto& [net, gross, steepest] = stage.flows.residual;
  for (int64_t i = 0; i < node_count(); ++i) {
    net[i] += conditions.loads[i];
    gross[i] += std::abs(conditions.loads[i]);
  }
  const PreciseField& from = stage.from;
  if (u.values == from.values && u.remainders == from.remainders) return absl::OkStatus();

  std::vector<double> change(node_count());
  for (int64_t i = 0; i < node_count(); ++i) change[i] = (u[i] - from[i]).high;
  const Pattern pattern = mass_.pattern();
  const auto store = [&](int64_t first, int64_t end, double& total) {
    for (int64_t row = first; row < end; ++row) {
      double stored = 0, size = 0;
      for (int64_t at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
        const double part = mass_.values[at] * change[pattern.columns[at]];
        stored += part;
        size += std::abs(part);
      }
      stage.flows.residual.net[row] -= stored;
      stage.flows.residual.gross[row] += size;
      total += stored;
    }
  };
  HETD_ASSIGN_OR_RETURN(const auto parts,
                        MapChunks<double>(team, node_count(), kChunkCells, store));
  for (const double part : parts) stage.flows.balance.stored += part;
  return absl::OkStatus();
}

}  // namespace hetd::fem
