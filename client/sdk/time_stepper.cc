#include "hetd/time_stepper.h"

#include <algorithm>
#include <numbers>
#include <utility>

#include "base/status_macros.h"
#include "client/sdk/fem_requests.h"
#include "client/sdk/prepared.h"
#include "client/sdk/run_to_end.h"

namespace hetd {

absl::StatusOr<TimeStepper> TimeStepper::Create(const PreparedMesh& mesh,
                                                const TransientProblem& problem, double time_step,
                                                const FemOptions& options) {
  if (options.type != ElementType::kF64)
    return absl::InvalidArgumentError("time steps are taken in f64 only");
  HETD_RETURN_IF_ERROR(
      internal::CheckRequest(options.type, problem.coefficients, mesh.cell_count_));
  HETD_RETURN_IF_ERROR(internal::CheckLimits(options.tolerance, options.max_iterations));
  if (problem.capacities.empty())
    return absl::InvalidArgumentError("each set of coefficients needs a capacity");
  TimeStepper stepper;
  stepper.time_step_ = time_step;
  stepper.options_ = options;
  stepper.known_.assign(problem.fixed.begin(), problem.fixed.end());
  stepper.conditions_ = problem.conditions;

  const int64_t nodes = mesh.node_count(), times = problem.conditions ? 3 : 1;
  const internal::BorrowedJob job(mesh.handle());
  std::optional<Tile> capacities;
  internal::ProblemBuffers given;
  internal::BufferBatch batch;
  HETD_RETURN_IF_ERROR(
      given.AddTo(batch, mesh.type_, nodes, problem.coefficients, problem.fixed, problem.fluxes));
  batch.AddCopy<double>("capacities", {problem.capacities}, capacities);
  batch.Add(internal::HandleSpec("stepper"), stepper.handle_);
  batch.Add({ElementType::kF64, nodes, 1, {.name = "u"}}, stepper.u_);
  batch.Add({ElementType::kF64, nodes, times, {.name = "values"}}, stepper.fixed_);
  batch.Add({ElementType::kF64, nodes, times, {.name = "loads"}}, stepper.loads_);
  batch.Add({ElementType::kF64, nodes, 1, {.name = "reactions"}}, stepper.reactions_);
  HETD_RETURN_IF_ERROR(batch.Create(*job));
  Graph graph;
  graph.Add(PrepareTimeStepperTask(
      *stepper.handle_, mesh.handle(), *given.coefficients, *capacities, *given.fixed, given.faces,
      given.fluxes, given.transfers, time_step, options.stabilise, internal::MethodNumber(options),
      static_cast<int>(options.preconditioner)));
  HETD_ASSIGN_OR_RETURN(stepper.run_, internal::RunToEnd(*job, graph, options.run));
  stepper.system_ = internal::DescribeSystem(stepper.run_, mesh.entries());
  if (!problem.conditions) HETD_RETURN_IF_ERROR(stepper.WriteConditions(0));
  return stepper;
}

absl::Status TimeStepper::WriteConditions(double time) {
  constexpr double kStages[] = {0, 2 - std::numbers::sqrt2, 1};
  HETD_ASSIGN_OR_RETURN(const View<double> fixed, fixed_->Overwrite<double>());
  HETD_ASSIGN_OR_RETURN(const View<double> loads, loads_->Overwrite<double>());
  for (int64_t stage = 0; stage < fixed.cols(); ++stage) {
    const absl::Span<double> values(&fixed(0, stage), known_.size());
    const absl::Span<double> added(&loads(0, stage), known_.size());
    std::ranges::copy(known_, values.begin());
    std::ranges::fill(added, 0);
    if (conditions_)
      HETD_RETURN_IF_ERROR(conditions_(time + kStages[stage] * time_step_, values, added));
  }
  return absl::OkStatus();
}

absl::StatusOr<FemSolution> TimeStepper::Step(absl::Span<const double> u, double time,
                                              const RunOptions& options) {
  HETD_RETURN_IF_ERROR(internal::CheckLength("u", u, std::ssize(known_)));
  if (conditions_) HETD_RETURN_IF_ERROR(WriteConditions(time));
  {
    HETD_ASSIGN_OR_RETURN(const View<double> start, u_->Overwrite<double>());
    std::ranges::copy(u, start.data());
  }
  Graph graph;
  graph.Add(TakeTimeStepTask(*handle_, *u_, *fixed_, *loads_, *reactions_,
                             options_.tolerance.value_or(-1),
                             options_.max_iterations.value_or(-1)));
  const internal::BorrowedJob job(*handle_);
  HETD_ASSIGN_OR_RETURN(RunReport run,
                        internal::RunToEnd(*job, graph, options, options_.on_progress));
  FemSolution solution = system_;
  HETD_RETURN_IF_ERROR(internal::ReadSolution(std::move(run), *u_, *reactions_, solution));
  return solution;
}

}  // namespace hetd
