#include "client/fem/runner.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/fem/options.h"
#include "client/fem/series.h"
#include "client/fem/solution_file.h"
#include "client/formats/controlled.h"
#include "client/formats/sparse_rows.h"
#include "client/linear/iteration.h"
#include "hetd/time_stepper.h"

namespace hetd::fem {
namespace {

class Runner {
 public:
  Runner(const Model& model, const Inputs& inputs, const Control& control)
      : model_(model),
        options_(model.options()),
        inputs_(inputs),
        control_(control),
        files_(model),
        series_(model, files_) {
    for (const ProbeSite& site : inputs.probes) site.AddSides(sides_);
  }

  absl::StatusOr<Result> Run(const Job& job) && {
    if (const absl::Status status = Compute(job); !status.ok()) {
      // An earlier run's collection would list the frames that this one has replaced.
      if (series_.has_frames())
        WriteOutputs(series_.Outputs(), control_.guard_writes).IgnoreError();
      return WithAdvice(status);
    }
    HETD_RETURN_IF_ERROR(formats::Deliver(Outputs(), control_));
    return std::move(result_);
  }

 private:
  absl::Status Compute(const Job& job) {
    HETD_ASSIGN_OR_RETURN(
        mesh_, Timed([&] { return PreparedMesh::Create(job, inputs_.AsMesh(), Remaining()); }));
    Count(mesh_->run());
    result_.entries =
        mesh_->entries() * (inputs_.elastic ? mesh_->dimension() * mesh_->dimension() : 1);
    if (options_.solves())
      HETD_RETURN_IF_ERROR(inputs_.elastic ? SolveElastic()
                           : options_.time ? StepThroughTime()
                                           : SolveSteady());
    if (options_.solves() && options_.matrix.empty() && options_.rhs.empty())
      return absl::OkStatus();
    return Assemble();
  }

  absl::Status Assemble() {
    const AssemblyOptions how = {Precision(), options_.stabilisation == "supg", Remaining()};
    HETD_ASSIGN_OR_RETURN(
        Assembly assembly, Timed([&] {
          return inputs_.elastic ? AssembleElasticity(*mesh_, inputs_.elastic->problem(), how.run)
                                 : mesh_->Assemble(inputs_.scalar->coefficients(), how);
        }));
    Count(assembly.run);
    AssembledSystem& system = result_.system.emplace(std::move(assembly.system));
    if (!system.unglued.empty())
      result_.warnings.push_back("the mesh is not glued: " + system.unglued);
    return inputs_.elastic ? absl::OkStatus()
                           : inputs_.scalar->AddSources(how.stabilise, absl::MakeSpan(system.rhs));
  }

  absl::Status SolveElastic() {
    ElasticProblem problem = inputs_.elastic->problem();
    problem.sides = sides_;
    HETD_ASSIGN_OR_RETURN(
        result_.elastic,
        Timed([&] { return SolveElasticity(*mesh_, problem, SolverOptions(mesh_->dimension())); }));
    Count(result_.elastic->iteration.run);
    result_.warnings = result_.elastic->iteration.warnings;
    at_sides_ = result_.elastic->side_stress;
    result_.forces = inputs_.elastic->ForcesOf(*result_.elastic);
    ReadProbes();
    return absl::OkStatus();
  }

  absl::Status SolveSteady() {
    const ScalarInputs& given = *inputs_.scalar;
    HETD_ASSIGN_OR_RETURN(result_.solution, Timed([&] {
                            return mesh_->Solve(given.coefficients(), given.fixed(), given.fluxes(),
                                                SolverOptions(), given.loads());
                          }));
    Count(result_.solution->iteration.run);
    result_.warnings = result_.solution->iteration.warnings;
    return FindFlows(0);
  }

  absl::Status StepThroughTime() {
    const ScalarInputs& given = *inputs_.scalar;
    TransientProblem problem = {given.coefficients(), given.capacities(), given.fixed(),
                                given.fluxes()};
    if (given.depends_on_time() || !given.loads().empty()) {
      problem.conditions = [&](double time, absl::Span<double> fixed, absl::Span<double> loads) {
        std::ranges::copy(given.loads(), loads.begin());
        return given.AddAt(time, fixed, loads);
      };
    }
    if (given.has_changing_ambients())
      problem.ambients = std::bind_front(&ScalarInputs::SetAmbients, &given);
    if (options_.capacity.empty() && !options_.conductivity.empty())
      result_.warnings.emplace_back("there is no --capacity, so it is taken as 1");
    result_.steps = StepCount(options_);
    FemOptions how = SolverOptions();
    how.on_progress = nullptr;  // The steps show it.
    HETD_ASSIGN_OR_RETURN(TimeStepper stepper, Timed([&] {
                            return TimeStepper::Create(*mesh_, problem, TimeAt(1), how);
                          }));
    Count(stepper.run());
    result_.solution = {.u = given.initial()};
    HETD_RETURN_IF_ERROR(Record(0));
    for (int64_t step = 1; step <= result_.steps; ++step) {
      HETD_RETURN_IF_ERROR(TakeStep(stepper, step));
      HETD_RETURN_IF_ERROR(Record(step));
    }
    return FindFlows(*options_.time);
  }

  absl::Status TakeStep(TimeStepper& stepper, int64_t step) {
    // A short run is over before anything asks these.
    HETD_RETURN_IF_ERROR(formats::CheckNotCancelled(control_));
    if (result_.work.time >= control_.timeout) return formats::TimedOut(control_);
    FemSolution& last = *result_.solution;
    absl::StatusOr<FemSolution> next =
        Timed([&] { return stepper.Step(last.u, TimeAt(step - 1), Remaining()); });
    if (absl::IsFailedPrecondition(next.status()))
      return WithContext(absl::StrFormat("in the step to t = %g", TimeAt(step)), next.status());
    HETD_RETURN_IF_ERROR(next.status());
    Count(next->iteration.run);
    // One step's warnings stand for those of the rest. But an overshoot may die away, so only the
    // last step's counts.
    for (const bool is_first = !has_warned_;
         const std::string& warning : next->iteration.warnings) {
      const bool is_overshoot = warning.starts_with("u reaches");
      if (is_overshoot ? step == result_.steps : is_first) result_.warnings.push_back(warning);
      has_warned_ |= !is_overshoot;
    }
    next->iteration.iterations += last.iteration.iterations;
    last = *std::move(next);
    if (control_.on_progress) {
      control_.on_progress(
          TimeAt(step) / *options_.time,
          absl::StrFormat("step %d of %d, t = %.6g", step, result_.steps, TimeAt(step)));
    }
    return absl::OkStatus();
  }

  absl::Status Record(int64_t step) {
    ReadProbes();
    series_.AddRow(TimeAt(step), result_.probes);
    if (!series_.HasFrameAt(step)) return absl::OkStatus();
    HETD_RETURN_IF_ERROR(RecoverFlux());
    return series_.WriteFrames(step, TimeAt(step), result_, control_);
  }

  absl::Status FindFlows(double time) {
    HETD_ASSIGN_OR_RETURN(result_.flows, inputs_.scalar->FlowsOf(*result_.solution, time));
    HETD_RETURN_IF_ERROR(RecoverFlux());
    ReadProbes();
    return absl::OkStatus();
  }

  absl::Status RecoverFlux() {
    HETD_ASSIGN_OR_RETURN(RecoveredFlux flux, Timed([&] {
                            return mesh_->RecoverFlux(inputs_.scalar->coefficients(),
                                                      *result_.solution, sides_, Remaining());
                          }));
    result_.flows.flux = std::move(flux.at_nodes);
    at_sides_ = std::move(flux.at_sides);
    return absl::OkStatus();
  }

  void ReadProbes() {
    result_.probes.clear();
    absl::Span<const double> rest = at_sides_;
    for (const ProbeSite& site : inputs_.probes) {
      Probe probe = {options_.probes[result_.probes.size()]};
      probe.u =
          result_.elastic ? site.Read(result_.elastic->u, 3) : site.Read(result_.solution->u, 1);
      if (result_.elastic) probe.stress = site.TakeSides(rest, 6);
      if (!result_.flows.flux.empty()) probe.flux = site.TakeSides(rest, 3);
      result_.probes.push_back(std::move(probe));
    }
  }

  // They point into this object.
  std::vector<formats::Output> Outputs() const {
    std::vector<formats::Output> outputs = series_.Outputs();
    if (!options_.rhs.empty()) {
      const std::vector<double>& rhs = result_.system->rhs;
      outputs.push_back(
          MatrixOutput(options_.rhs, formats::ColumnMajor(rhs.data(), std::ssize(rhs), 1), 1));
    }
    if (!options_.matrix.empty()) {
      outputs.push_back({options_.matrix, [&system = *result_.system](formats::OutputFile& file) {
                           return WriteSparse(system.starts, system.columns, system.values, file);
                         }});
    }
    for (const std::string& path : options_.outputs) {
      if (!absl::EndsWithIgnoreCase(path, ".pvd"))
        outputs.push_back(files_.OutputOf(path, result_, options_.time));
    }
    return outputs;
  }

  // Adds the file's name to the SDK's failures, and the options that answer them.
  absl::Status WithAdvice(const absl::Status& failure) const {
    if (absl::IsDeadlineExceeded(failure)) return formats::TimedOut(control_);
    std::string message(failure.message());
    const std::string places =
        " on `boundary`, on a side such as x_low, or on one of the groups: " +
        ListGroups(model_.mesh());
    if (message.ends_with("separate bodies")) message += " with --separate-bodies";
    if (message.ends_with("needs a fixed value"))
      message += ". Give --dirichlet or --robin" + places;
    if (message.ends_with("needs more supports")) message += ". Give --fix" + places;
    return WithContext(options_.mesh, absl::Status(failure.code(), message));
  }

  FemOptions SolverOptions(int64_t unknowns_at_node = 1) const {
    const IterationOptions iteration = OptionsOf(options_.iteration, options_.method);
    FemOptions how = {.type = Precision(),
                      .stabilise = options_.stabilisation != "none",
                      .preconditioner = iteration.preconditioner,
                      .tolerance = iteration.tolerance,
                      .max_iterations = iteration.most_iterations,
                      .run = Remaining()};
    if (!options_.method.empty()) how.method = iteration.method;
    how.on_progress =
        linear::ProgressOf(control_, how.ToleranceIn(how.type),
                           iteration.MostIterationsFor(unknowns_at_node * mesh_->node_count()));
    return how;
  }

  ElementType Precision() const {
    return options_.precision == "f32" ? ElementType::kF32 : ElementType::kF64;
  }
  double TimeAt(int64_t step) const {
    return *options_.time * static_cast<double>(step) / static_cast<double>(result_.steps);
  }
  RunOptions Remaining() const { return formats::RunOptionsFor(control_, result_.work); }
  void Count(const RunReport& run) { result_.work.Add(run, absl::ZeroDuration()); }

  template <typename Call>
  std::invoke_result_t<Call> Timed(const Call& call) {
    const absl::Time start = absl::Now();
    auto outcome = call();
    result_.work.time += absl::Now() - start;
    return outcome;
  }

  const Model& model_;
  const Options& options_;
  const Inputs& inputs_;
  const Control& control_;
  std::optional<PreparedMesh> mesh_;
  SolutionFiles files_;
  Series series_;
  Result result_;
  std::vector<int32_t> sides_;    // Of the probes.
  std::vector<double> at_sides_;  // The flux or the stress.
  bool has_warned_ = false;
};

}  // namespace

absl::StatusOr<Result> RunModel(const Job& job, const Model& model, const Inputs& inputs,
                                const Control& control) {
  return Runner(model, inputs, control).Run(job);
}

}  // namespace hetd::fem
