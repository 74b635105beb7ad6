#include "hetd/time_stepper.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "base/status_macros.h"
#include "client/sdk/fem_requests.h"
#include "client/sdk/journal_state.h"
#include "client/sdk/prepared.h"
#include "client/sdk/run_to_end.h"

namespace hetd {
namespace {

absl::Status Upload(absl::Span<const double> values, const Buffer& buffer) {
  HETD_ASSIGN_OR_RETURN(const View<double> view, buffer.Overwrite<double>());
  std::ranges::copy(values, view.data());
  return absl::OkStatus();
}

}  // namespace

struct TimeStepper::State {
  absl::Status WriteConditions(double time) const;
  absl::Status WriteAmbients(double time) const;
  double TimeOf(int64_t stage, double start) const {
    constexpr double kFractions[] = {0, 2 - std::numbers::sqrt2, 1};
    return start + kFractions[stage] * time_step;
  }

  double time_step = 0;
  FemOptions options;
  TransientProblem::Conditions conditions;
  TransientProblem::Ambients vary_ambients;
  std::vector<double> known, given_ambients;
  std::vector<int64_t> point_ends;
  FemSolution system;  // What every step has in common.
  std::optional<Buffer> handle, fixed, loads, ambients, ranges;
  internal::SolutionBuffers out;
  // As the last step that succeeded left them. A failed one takes the buffers' contents with it.
  std::vector<double> last_u, last_remainder, last_ranges;
};

absl::StatusOr<TimeStepper> TimeStepper::Create(const PreparedMesh& mesh,
                                                const TransientProblem& problem, double time_step,
                                                const FemOptions& options) {
  if (options.type != ElementType::kF64)
    return absl::InvalidArgumentError("time steps are taken in f64 only");
  HETD_RETURN_IF_ERROR(
      internal::CheckRequest(options.type, problem.coefficients, mesh.cell_count_));
  HETD_RETURN_IF_ERROR(internal::CheckLimits(options.tolerance, options.max_iterations));
  if (!std::isnormal(time_step) || time_step < 0)
    return absl::InvalidArgumentError("the time step must be positive and finite");
  if (problem.capacities.empty())
    return absl::InvalidArgumentError("each set of coefficients needs a capacity");
  TimeStepper stepper;
  State& state = *(stepper.state_ = std::make_shared<State>());
  state.time_step = time_step;
  state.options = options;
  state.known.assign(problem.fixed.begin(), problem.fixed.end());
  state.conditions = problem.conditions;
  state.vary_ambients = problem.ambients;

  const int64_t nodes = mesh.node_count(), times = problem.conditions || problem.ambients ? 3 : 1;
  const internal::BorrowedJob job(mesh.handle());
  std::optional<Tile> capacities;
  internal::ProblemBuffers given;
  internal::BufferBatch batch;
  HETD_RETURN_IF_ERROR(
      given.AddTo(batch, mesh.type_, nodes, problem.coefficients, problem.fixed, problem.fluxes));
  state.given_ambients = given.ambients;
  state.point_ends = given.point_ends;
  batch.AddCopy<double>("capacities", {problem.capacities}, capacities);
  batch.Add(internal::HandleSpec("stepper"), state.handle);
  batch.Add({ElementType::kF64, nodes, times, {.name = "values"}}, state.fixed);
  batch.Add({ElementType::kF64, nodes, times, {.name = "loads"}}, state.loads);
  batch.Add({ElementType::kF64, 2, 2, {.name = "ranges"}}, state.ranges);
  if (const int64_t points = std::ssize(given.ambients); points > 0)
    batch.Add({ElementType::kF64, points, times, {.name = "ambients"}}, state.ambients);
  state.out.AddTo(batch, nodes, given);
  HETD_RETURN_IF_ERROR(batch.Create(*job));
  Graph graph;
  graph.Add(PrepareTimeStepperTask(*state.handle, mesh.handle(), *given.coefficients, *capacities,
                                   *given.fixed, given.faces, given.fluxes, given.transfers,
                                   time_step, options.stabilise, internal::MethodNumber(options),
                                   static_cast<int>(options.preconditioner)));
  HETD_ASSIGN_OR_RETURN(stepper.run_, internal::RunToEnd(*job, graph, options.run));
  state.system = internal::DescribeSystem(stepper.run_, mesh.entries());
  if (!problem.conditions) HETD_RETURN_IF_ERROR(state.WriteConditions(0));
  if (!problem.ambients) HETD_RETURN_IF_ERROR(state.WriteAmbients(0));
  return stepper;
}

absl::Status TimeStepper::State::WriteConditions(double time) const {
  HETD_ASSIGN_OR_RETURN(const View<double> all_values, fixed->Overwrite<double>());
  HETD_ASSIGN_OR_RETURN(const View<double> all_loads, loads->Overwrite<double>());
  for (int64_t stage = 0; stage < all_values.cols(); ++stage) {
    const absl::Span<double> values(&all_values(0, stage), known.size());
    const absl::Span<double> added(&all_loads(0, stage), known.size());
    std::ranges::copy(known, values.begin());
    std::ranges::fill(added, 0);
    if (conditions) HETD_RETURN_IF_ERROR(conditions(TimeOf(stage, time), values, added));
  }
  return absl::OkStatus();
}

absl::Status TimeStepper::State::WriteAmbients(double time) const {
  if (!ambients) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(const View<double> all, ambients->Overwrite<double>());
  for (int64_t stage = 0; stage < all.cols(); ++stage) {
    const absl::Span<double> values(&all(0, stage), given_ambients.size());
    std::ranges::copy(given_ambients, values.begin());
    for (size_t flux = 0; flux < point_ends.size() && vary_ambients; ++flux) {
      const int64_t first = flux == 0 ? 0 : point_ends[flux - 1];
      HETD_RETURN_IF_ERROR(vary_ambients(TimeOf(stage, time), flux,
                                         values.subspan(first, point_ends[flux] - first)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<FemSolution> TimeStepper::Step(absl::Span<const double> u, double time,
                                              const RunOptions& options) {
  State& state = *state_;
  const internal::SolutionBuffers& out = state.out;
  HETD_RETURN_IF_ERROR(internal::CheckLength("u", u, std::ssize(state.known)));
  if (state.conditions) HETD_RETURN_IF_ERROR(state.WriteConditions(time));
  if (state.vary_ambients) HETD_RETURN_IF_ERROR(state.WriteAmbients(time));
  if (!std::ranges::equal(u, state.last_u)) {
    state.last_u.assign(u.begin(), u.end());
    state.last_remainder.assign(u.size(), 0);
    state.last_ranges = {HUGE_VAL, -HUGE_VAL, HUGE_VAL, -HUGE_VAL};
  }
  HETD_RETURN_IF_ERROR(Upload(u, *out.u));
  HETD_RETURN_IF_ERROR(Upload(state.last_remainder, *out.remainder));
  HETD_RETURN_IF_ERROR(Upload(state.last_ranges, *state.ranges));
  Graph graph;
  graph.Add(TakeTimeStepTask(*state.handle, *out.u, *state.fixed, *state.loads, *out.reactions,
                             *out.remainder, *state.ranges, state.ambients, out.inflows,
                             state.options.tolerance.value_or(-1),
                             state.options.max_iterations.value_or(-1)));
  const internal::BorrowedJob job(*state.handle);
  HETD_ASSIGN_OR_RETURN(RunReport run,
                        internal::RunToEnd(*job, graph, options, state.options.on_progress));
  if (const auto& journal = internal::BufferState::Of(*state.handle).connection->journal())
    internal::JournalState::Of(*journal).Withdraw(run.warnings);
  FemSolution solution = state.system;
  HETD_RETURN_IF_ERROR(out.Read(std::move(run), solution));
  HETD_RETURN_IF_ERROR(internal::Download(*state.ranges, state.last_ranges));
  state.last_u = solution.u;
  state.last_remainder = solution.remainder;
  return solution;
}

}  // namespace hetd
