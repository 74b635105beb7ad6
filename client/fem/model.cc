#include "hetd/fem/model.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/fem/inputs.h"
#include "client/fem/solution_file.h"
#include "client/formats/controlled.h"
#include "client/formats/option.h"
#include "client/formats/sparse_rows.h"
#include "client/linear/iteration.h"

namespace hetd::fem {
namespace {

using formats::Output;
using formats::OutputFile;

absl::Status CheckOptions(const Options& options) {
  using formats::CheckChoice;
  HETD_RETURN_IF_ERROR(CheckChoice("--stabilisation", options.stabilisation, kStabilisations));
  HETD_RETURN_IF_ERROR(CheckChoice("--precision", options.precision, formats::kPrecisions));
  HETD_RETURN_IF_ERROR(CheckChoice("--method", options.method, kMethods));
  HETD_RETURN_IF_ERROR(CheckChoice("--wedges", options.wedges, kWedges));
  HETD_RETURN_IF_ERROR(formats::CheckPath("--output", options.output, {".vtu", ".npy"}));
  HETD_RETURN_IF_ERROR(formats::CheckPath("--matrix", options.matrix, {".mtx"}));
  HETD_RETURN_IF_ERROR(CheckIteration(options.iteration));
  return CheckOutputs(options.files());
}

ElementType PrecisionOf(const Options& options) {
  return options.precision == "f32" ? ElementType::kF32 : ElementType::kF64;
}

// Adds the file's name to the SDK's failures, and the options that answer them.
absl::Status WithAdvice(const absl::Status& failure, const Model& model, const Control& control) {
  if (failure.ok()) return failure;
  if (absl::IsDeadlineExceeded(failure)) return formats::TimedOut(control);
  std::string message(failure.message());
  if (message.ends_with("separate bodies")) message += " with --separate-bodies";
  if (message.ends_with("needs a fixed value")) {
    message +=
        ". Give --dirichlet on `boundary`, on a side such as x_low, or on one of the groups: " +
        ListGroups(model.mesh());
  }
  return WithContext(model.options().mesh, absl::Status(failure.code(), message));
}

absl::StatusOr<PreparedMesh> Prepare(const Job& job, const Model& model, const Control& control,
                                     Result& result) {
  const absl::Time start = absl::Now();
  HETD_ASSIGN_OR_RETURN(PreparedMesh mesh,
                        PreparedMesh::Create(job, model.problem().mesh,
                                             formats::RunOptionsFor(control, result.work)));
  result.work.Add(mesh.run(), absl::Now() - start);
  return mesh;
}

absl::Status AddSystem(const PreparedMesh& mesh, const Model& model, const Control& control,
                       Result& result) {
  const absl::Time start = absl::Now();
  const AssemblyOptions options = {.type = PrecisionOf(model.options()),
                                   .stabilise = model.options().stabilisation == "supg",
                                   .run = formats::RunOptionsFor(control, result.work)};
  HETD_ASSIGN_OR_RETURN(Assembly assembly, mesh.Assemble(model.problem().coefficients, options));
  result.system = std::move(assembly.system);
  result.work.Add(assembly.run, absl::Now() - start);
  if (!result.system->unglued.empty())
    result.warnings.push_back("the mesh is not glued: " + result.system->unglued);
  return absl::OkStatus();
}

absl::Status AddSolution(const PreparedMesh& mesh, const Model& model, const Control& control,
                         Result& result) {
  const Options& given = model.options();
  const IterationOptions iteration = OptionsOf(given.iteration, given.method);
  const FemProblem problem = model.problem();
  FemOptions options = {.type = PrecisionOf(given),
                        .stabilise = given.stabilisation != "none",
                        .preconditioner = iteration.preconditioner,
                        .tolerance = iteration.tolerance,
                        .max_iterations = iteration.most_iterations,
                        .run = formats::RunOptionsFor(control, result.work)};
  if (!given.method.empty()) options.method = iteration.method;
  options.on_progress = linear::ProgressOf(control, options.ToleranceIn(options.type),
                                           iteration.MostIterationsFor(problem.mesh.node_count()));
  const absl::Time start = absl::Now();
  HETD_ASSIGN_OR_RETURN(result.solution,
                        mesh.Solve(problem.coefficients, problem.fixed, problem.fluxes, options));
  for (const RunReport& run : result.solution->runs) result.work.Add(run, absl::ZeroDuration());
  result.work.time += absl::Now() - start;
  result.warnings = result.solution->iteration.warnings;
  return absl::OkStatus();
}

Output VectorOutput(const std::string& path, const std::vector<double>& values) {
  return MatrixOutput(path, formats::ColumnMajor(values.data(), std::ssize(values), 1), 1);
}

// They point into both arguments.
std::vector<Output> OutputsOf(const Model& model, const Result& result) {
  const Options& options = model.options();
  std::vector<Output> outputs;
  if (!options.rhs.empty()) outputs.push_back(VectorOutput(options.rhs, result.system->rhs));
  if (!options.matrix.empty()) {
    outputs.push_back({options.matrix, [&system = *result.system](OutputFile& file) {
                         return WriteSparse(system.starts, system.columns, system.values, file);
                       }});
  }
  if (absl::EndsWithIgnoreCase(options.output, ".vtu")) {
    using enum formats::VtkWedges;
    const auto wedges = options.wedges == "classic" ? kClassic
                        : options.wedges == "gmsh"  ? kGmsh
                                                    : kLagrange;
    outputs.push_back({options.output, [&, wedges](OutputFile& file) {
                         return WriteSolution(model.mesh(), result.solution->u, wedges, file);
                       }});
  } else if (!options.output.empty()) {
    outputs.push_back(VectorOutput(options.output, result.solution->u));
  }
  return outputs;
}

}  // namespace

formats::Files Options::files() const {
  formats::Files all{.inputs = {mesh}};
  const auto text_of = [](const Values& values) { return std::get_if<std::string>(&values); };
  if (coefficients && text_of(*coefficients)) all.inputs.push_back(*text_of(*coefficients));
  for (const auto& [group, values] : materials) {
    if (text_of(values)) all.inputs.push_back(*text_of(values));
  }
  for (const auto& [group, values] : dirichlet) {
    if (text_of(values) && IsNpyPath(*text_of(values))) all.inputs.push_back(*text_of(values));
  }
  for (const std::string& path : {output, matrix}) {
    if (!path.empty()) all.other_outputs.push_back(path);
  }
  if (!rhs.empty()) all.matrix_outputs.push_back(rhs);
  return all;
}

Model::Model(Options options, std::shared_ptr<const Inputs> inputs)
    : options_(std::move(options)), inputs_(std::move(inputs)) {}

absl::StatusOr<Model> Model::Load(Options options) {
  HETD_RETURN_IF_ERROR(CheckOptions(options));
  HETD_ASSIGN_OR_RETURN(Inputs inputs, Inputs::Load(options));
  return Model(std::move(options), std::make_shared<const Inputs>(std::move(inputs)));
}

const formats::GmshMesh& Model::mesh() const { return inputs_->file(); }
FemProblem Model::problem() const { return inputs_->problem(); }

absl::StatusOr<Result> Model::Run(const Job& job, const Control& control) const {
  Result result;
  const absl::StatusOr<PreparedMesh> prepared = Prepare(job, *this, control, result);
  HETD_RETURN_IF_ERROR(WithAdvice(prepared.status(), *this, control));
  if (options_.solves())
    HETD_RETURN_IF_ERROR(
        WithAdvice(AddSolution(*prepared, *this, control, result), *this, control));
  if (!options_.solves() || !options_.matrix.empty() || !options_.rhs.empty())
    HETD_RETURN_IF_ERROR(WithAdvice(AddSystem(*prepared, *this, control, result), *this, control));
  HETD_RETURN_IF_ERROR(formats::Deliver(OutputsOf(*this, result), control));
  return result;
}

}  // namespace hetd::fem
