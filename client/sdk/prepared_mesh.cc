// Sends a mesh and a problem to the executor as plain arrays, and fetches the results.
#include <numeric>
#include <utility>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/buffer_batch.h"
#include "client/sdk/fem_requests.h"
#include "client/sdk/mesh_check.h"
#include "client/sdk/prepared.h"
#include "client/sdk/run_to_end.h"
#include "hetd/fem.h"

namespace hetd {
namespace {

using internal::BorrowedJob;
using internal::BufferBatch;
using internal::CheckRequest;
using internal::Download;
using internal::RunToEnd;

// `graph` sets the values, the right-hand side and the result "fem.volume".
absl::StatusOr<Assembly> FillWithPattern(const internal::SystemBuffers& system, const Job& job,
                                         const PreparedMesh& mesh, Graph graph,
                                         const RunOptions& options) {
  graph.Add(MeshPatternTask(mesh.handle(), *system.starts, *system.columns));
  return system.Fill(job, mesh, graph, options);
}

// With no cells there are no integrals, and so no job to ask.
AssembledSystem ZeroSystem(int64_t nodes) {
  AssembledSystem system{std::vector<int64_t>(nodes + 1), std::vector<int32_t>(nodes),
                         std::vector<double>(nodes), std::vector<double>(nodes)};
  std::iota(system.starts.begin(), system.starts.end(), 0);
  std::iota(system.columns.begin(), system.columns.end(), 0);
  return system;
}

bool AreOf(const CellBlock& block, const Elements& elements) {
  const int64_t nodes = block.nodes_each(), cells = block.size();
  return elements.matrices.rows() == nodes * nodes && elements.loads.rows() == nodes &&
         elements.matrices.cols() == cells && elements.loads.cols() == cells &&
         elements.volumes.cols() == cells;
}

}  // namespace

absl::StatusOr<PreparedMesh> PreparedMesh::Create(const Job& job, const Mesh& mesh,
                                                  const RunOptions& options) {
  HETD_RETURN_IF_ERROR(internal::CheckSizes(mesh));
  std::vector<int64_t> table;
  std::vector<absl::Span<const int32_t>> node_parts, set_parts;
  std::vector<absl::Span<const int64_t>> tag_parts;
  for (const CellBlock& block : mesh.blocks) {
    table.insert(table.end(), {static_cast<int>(block.type), block.size(),
                               block.sets.empty() ? 0 : 1, block.tags.empty() ? 0 : 1});
    node_parts.push_back(block.nodes);
    set_parts.push_back(block.sets);
    tag_parts.push_back(block.tags);
  }
  std::optional<Buffer> handle;
  std::optional<Tile> points, blocks, nodes, sets, tags;
  BufferBatch batch;
  batch.Add(internal::HandleSpec("mesh"), handle);
  batch.AddCopy<double>("points", {mesh.points}, points, 3);
  batch.AddCopy<int64_t>("blocks", {table}, blocks, 4);
  batch.AddCopy("nodes", std::move(node_parts), nodes);
  batch.AddCopy("sets", std::move(set_parts), sets);
  batch.AddCopy("tags", std::move(tag_parts), tags);
  HETD_RETURN_IF_ERROR(batch.Create(job));
  Graph graph;
  graph.Add(PrepareMeshTask(*handle, *points, blocks, nodes, sets, tags, mesh.has_separate_bodies));

  PreparedMesh prepared(*std::move(handle));
  prepared.node_count_ = mesh.node_count();
  prepared.type_ = static_cast<CellType>((*internal::ElementOf(mesh))->cell_type());
  prepared.cell_count_ = internal::CellCount(mesh);
  HETD_ASSIGN_OR_RETURN(prepared.run_, RunToEnd(job, graph, options));
  prepared.entries_ = prepared.run_.integer_results.at("mesh.entries");
  std::erase_if(prepared.run_.warnings, [&](absl::string_view warning) {
    if (!absl::ConsumePrefix(&warning, "the mesh is not glued: ")) return false;
    prepared.unglued_ = std::string(warning);
    return true;
  });
  return prepared;
}

absl::StatusOr<Assembly> PreparedMesh::Assemble(absl::Span<const double> coefficients,
                                                const AssemblyOptions& options) const {
  HETD_RETURN_IF_ERROR(CheckRequest(options.type, coefficients, cell_count_));
  const BorrowedJob job(handle_);
  std::optional<Tile> table;
  internal::SystemBuffers system;
  BufferBatch batch;
  batch.AddCopy<double>("coefficients", {coefficients}, table);
  system.AddTo(batch, *this);
  HETD_RETURN_IF_ERROR(batch.Create(*job));
  Graph graph;
  graph.Add(AssembleTask(handle_, *table, *system.values, *system.rhs,
                         options.type == ElementType::kF32, options.stabilise));
  HETD_ASSIGN_OR_RETURN(Assembly assembly,
                        FillWithPattern(system, *job, *this, std::move(graph), options.run));
  assembly.convective_cells = assembly.run.integer_results.at("fem.convective_cells");
  return assembly;
}

absl::StatusOr<FemSolution> PreparedMesh::Solve(absl::Span<const double> coefficients,
                                                absl::Span<const double> fixed,
                                                const std::vector<Flux>& fluxes,
                                                const FemOptions& options,
                                                absl::Span<const double> loads) const {
  HETD_RETURN_IF_ERROR(CheckRequest(options.type, coefficients, cell_count_));
  HETD_RETURN_IF_ERROR(internal::CheckLimits(options.tolerance, options.max_iterations));
  if (!loads.empty()) HETD_RETURN_IF_ERROR(internal::CheckLength("loads", loads, node_count_));
  const BorrowedJob job(handle_);
  std::optional<Tile> ambients, added;
  internal::ProblemBuffers problem;
  internal::SolutionBuffers out;
  BufferBatch batch;
  HETD_RETURN_IF_ERROR(problem.AddTo(batch, type_, node_count_, coefficients, fixed, fluxes));
  out.AddTo(batch, node_count_, problem);
  batch.AddCopy<double>("ambients", {problem.ambients}, ambients);
  batch.AddCopy<double>("loads", {loads}, added);
  HETD_RETURN_IF_ERROR(batch.Create(*job));
  Graph graph;
  graph.Add(SolveFemTask(handle_, *problem.coefficients, *problem.fixed, *out.u, problem.faces,
                         problem.fluxes, problem.transfers, ambients, added, out.reactions,
                         out.inflows, out.remainder, options.type == ElementType::kF32,
                         options.stabilise, internal::MethodNumber(options),
                         static_cast<int>(options.preconditioner), options.tolerance.value_or(-1),
                         options.max_iterations.value_or(-1)));
  HETD_ASSIGN_OR_RETURN(RunReport run, RunToEnd(*job, graph, options.run, options.on_progress));

  FemSolution solution = internal::DescribeSystem(run, entries_);
  HETD_RETURN_IF_ERROR(out.Read(std::move(run), solution));
  return solution;
}

absl::StatusOr<RecoveredFlux> PreparedMesh::RecoverFlux(absl::Span<const double> coefficients,
                                                        const FemSolution& solution,
                                                        absl::Span<const int32_t> sides,
                                                        const RunOptions& options) const {
  HETD_RETURN_IF_ERROR(CheckRequest(ElementType::kF64, coefficients, cell_count_));
  HETD_RETURN_IF_ERROR(internal::CheckLength("u", solution.u, node_count_));
  if (!solution.remainder.empty())
    HETD_RETURN_IF_ERROR(internal::CheckLength("remainder", solution.remainder, node_count_));
  const BorrowedJob job(handle_);
  std::optional<Buffer> flux;
  std::optional<Tile> table, field, remainder;
  BufferBatch batch;
  batch.Add({ElementType::kF64, 3, node_count_, {.name = "flux"}}, flux);
  batch.AddCopy<double>("coefficients", {coefficients}, table);
  batch.AddCopy<double>("u", {solution.u}, field);
  batch.AddCopy<double>("remainder", {solution.remainder}, remainder);
  internal::SideBuffers at_sides;
  HETD_RETURN_IF_ERROR(at_sides.AddTo(batch, sides, 3));
  HETD_RETURN_IF_ERROR(batch.Create(*job));
  Graph graph;
  graph.Add(
      RecoverFluxTask(handle_, *table, *field, *flux, remainder, at_sides.pairs, at_sides.tile()));
  HETD_RETURN_IF_ERROR(RunToEnd(*job, graph, options).status());
  RecoveredFlux values;
  HETD_RETURN_IF_ERROR(Download(*flux, values.at_nodes));
  HETD_RETURN_IF_ERROR(at_sides.Read(values.at_sides));
  return values;
}

absl::StatusOr<AssembledSystem> Assemble(const Mesh& mesh, const Integrals& integrals) {
  HETD_RETURN_IF_ERROR(internal::CheckMesh(mesh));
  std::vector<int64_t> blocks;  // Those that have cells.
  for (int64_t i = 0; i < std::ssize(mesh.blocks); ++i) {
    if (mesh.blocks[i].size() == 0) continue;
    if (i >= std::ssize(integrals.blocks) || !integrals.blocks[i] ||
        !AreOf(mesh.blocks[i], *integrals.blocks[i])) {
      return absl::InvalidArgumentError("the integrals are of another mesh");
    }
    blocks.push_back(i);
  }
  if (blocks.empty()) return ZeroSystem(mesh.node_count());

  const BorrowedJob job(integrals.blocks[blocks.front()]->matrices);
  HETD_ASSIGN_OR_RETURN(const PreparedMesh prepared, PreparedMesh::Create(*job, mesh));
  std::optional<Tile> volume;
  internal::SystemBuffers system;
  BufferBatch batch;
  batch.Add({ElementType::kF64, 1, 1, {.name = "volume"}}, volume);
  system.AddTo(batch, prepared);
  HETD_RETURN_IF_ERROR(batch.Create(*job));
  Graph graph;
  for (const int64_t i : blocks) {
    const auto& [matrices, loads, volumes] = *integrals.blocks[i];
    graph.Add(AddElementsTask(prepared.handle(), matrices, loads, volumes, *system.values,
                              *system.rhs, *volume, i));
  }
  graph.AddResult("fem.volume", *volume);
  HETD_ASSIGN_OR_RETURN(Assembly assembly,
                        FillWithPattern(system, *job, prepared, std::move(graph), {}));
  return std::move(assembly.system);
}

absl::StatusOr<FemSolution> SolveFem(const Job& job, const FemProblem& problem,
                                     const FemOptions& options) {
  const absl::Time deadline = absl::Now() + options.run.timeout;
  HETD_ASSIGN_OR_RETURN(const auto mesh, PreparedMesh::Create(job, problem.mesh, options.run));
  FemOptions rest = options;
  rest.run.timeout = deadline - absl::Now();
  HETD_ASSIGN_OR_RETURN(FemSolution solution, mesh.Solve(problem.coefficients, problem.fixed,
                                                         problem.fluxes, rest, problem.loads));
  solution.runs.insert(solution.runs.begin(), mesh.run());
  return solution;
}

}  // namespace hetd
