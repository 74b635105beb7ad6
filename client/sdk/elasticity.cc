#include "hetd/elasticity.h"

#include "base/status_macros.h"
#include "base/von_mises.h"
#include "client/sdk/fem_requests.h"
#include "client/sdk/prepared.h"
#include "client/sdk/run_to_end.h"

namespace hetd {
namespace {

// As the operations take them.
absl::StatusOr<std::vector<double>> MaterialTable(const ElasticProblem& problem) {
  if (problem.materials.empty()) return absl::InvalidArgumentError("there is no material");
  std::vector<double> table;
  for (const auto& [young, poisson, force] : problem.materials)
    table.insert(table.end(), {young, poisson, force[0], force[1], force[2]});
  return table;
}

}  // namespace

double VonMises(const double* stress) { return space::VonMises(stress); }

absl::StatusOr<ElasticSolution> SolveElasticity(const PreparedMesh& mesh,
                                                const ElasticProblem& problem,
                                                const FemOptions& options) {
  if (options.type != ElementType::kF64 || internal::MethodNumber(options) > 1)
    return absl::InvalidArgumentError("elasticity is solved by CG in f64 only");
  const int64_t nodes = mesh.node_count();
  HETD_RETURN_IF_ERROR(internal::CheckLimits(options.tolerance, options.max_iterations));
  HETD_RETURN_IF_ERROR(internal::CheckLength("fixed", problem.fixed, 3 * nodes));
  if (!problem.loads.empty())
    HETD_RETURN_IF_ERROR(internal::CheckLength("loads", problem.loads, 3 * nodes));
  HETD_ASSIGN_OR_RETURN(const std::vector<double> table, MaterialTable(problem));
  const internal::BorrowedJob job(mesh.handle());
  std::optional<Buffer> u, stress, reactions;
  std::optional<Tile> materials, fixed, loads;
  internal::BufferBatch batch;
  batch.Add({ElementType::kF64, 3, nodes, {.name = "u"}}, u);
  batch.Add({ElementType::kF64, 6, nodes, {.name = "stress"}}, stress);
  batch.Add({ElementType::kF64, 3, nodes, {.name = "reactions"}}, reactions);
  batch.AddCopy<double>("materials", {table}, materials, 5);
  batch.AddCopy<double>("fixed", {problem.fixed}, fixed, 3);
  batch.AddCopy<double>("loads", {problem.loads}, loads, 3);
  internal::SideBuffers sides;
  HETD_RETURN_IF_ERROR(sides.AddTo(batch, problem.sides, 6));
  HETD_RETURN_IF_ERROR(batch.Create(*job));
  Graph graph;
  graph.Add(SolveElasticityTask(
      mesh.handle(), *materials, *fixed, *u, *stress, *reactions, loads, sides.pairs, sides.tile(),
      problem.is_plane_stress, static_cast<int>(options.preconditioner),
      options.tolerance.value_or(-1), options.max_iterations.value_or(-1)));
  HETD_ASSIGN_OR_RETURN(RunReport run,
                        internal::RunToEnd(*job, graph, options.run, options.on_progress));

  ElasticSolution solution = {
      .body_force = {run.results.at("fem.body_force_x"), run.results.at("fem.body_force_y"),
                     run.results.at("fem.body_force_z")},
      .volume = run.results.at("fem.volume"),
      .iteration = internal::TakeIteration(run)};
  HETD_RETURN_IF_ERROR(internal::Download(*u, solution.u));
  HETD_RETURN_IF_ERROR(internal::Download(*stress, solution.stress));
  HETD_RETURN_IF_ERROR(internal::Download(*reactions, solution.reactions));
  HETD_RETURN_IF_ERROR(sides.Read(solution.side_stress));
  return solution;
}

absl::StatusOr<Assembly> AssembleElasticity(const PreparedMesh& mesh, const ElasticProblem& problem,
                                            const RunOptions& options) {
  HETD_ASSIGN_OR_RETURN(const std::vector<double> table, MaterialTable(problem));
  const internal::BorrowedJob job(mesh.handle());
  std::optional<Tile> materials;
  internal::SystemBuffers system;
  internal::BufferBatch batch;
  batch.AddCopy<double>("materials", {table}, materials, 5);
  system.AddTo(batch, mesh, mesh.dimension());
  HETD_RETURN_IF_ERROR(batch.Create(*job));
  Graph graph;
  graph.Add(AssembleElasticityTask(mesh.handle(), *materials, *system.starts, *system.columns,
                                   *system.values, *system.rhs, problem.is_plane_stress));
  return system.Fill(*job, mesh, graph, options);
}

}  // namespace hetd
