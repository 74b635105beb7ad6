// Sends a mesh and a problem to the executor as plain arrays, and fetches the results.
#include <numeric>
#include <utility>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/buffer_batch.h"
#include "client/sdk/mesh_check.h"
#include "client/sdk/prepared.h"
#include "client/sdk/run_to_end.h"
#include "hetd/fem.h"

namespace hetd {
namespace {

using internal::BorrowedJob;
using internal::BufferBatch;
using internal::RunToEnd;
using Method = IterationOptions::Method;

template <typename T>
absl::Status Download(const Buffer& buffer, std::vector<T>& values) {
  HETD_ASSIGN_OR_RETURN(const View<const T> view, buffer.Read<T>());
  values.assign(view.flat().begin(), view.flat().end());
  return absl::OkStatus();
}

// What a request cannot carry: another type, or an empty buffer. The executor checks the rest.
absl::Status CheckRequest(ElementType type, absl::Span<const double> coefficients, int64_t cells) {
  if (type != ElementType::kF32 && type != ElementType::kF64)
    return absl::InvalidArgumentError("cells are integrated in f32 or f64");
  if (!coefficients.empty()) return absl::OkStatus();
  return cells == 0 ? absl::InvalidArgumentError("the mesh has no cells")
                    : fem::CheckSets(0, cells, 0, {});
}

// The buffers that a system is assembled in.
struct SystemBuffers {
  void AddTo(BufferBatch& batch, const PreparedMesh& mesh) {
    batch.Add({ElementType::kI64, mesh.node_count() + 1, 1, {.name = "starts"}}, starts);
    batch.Add({ElementType::kI32, mesh.entries(), 1, {.name = "columns"}}, columns);
    batch.Add({ElementType::kF64, mesh.entries(), 1, {.name = "values"}}, values);
    batch.Add({ElementType::kF64, mesh.node_count(), 1, {.name = "rhs"}}, rhs);
  }

  // `graph` sets the values, the right-hand side and the result "fem.volume".
  absl::StatusOr<Assembly> Fill(const Job& job, const PreparedMesh& mesh, Graph graph,
                                const RunOptions& options) const {
    graph.Add(MeshPatternTask(mesh.handle(), *starts, *columns));
    Assembly result{{.unglued = mesh.unglued()}};
    HETD_ASSIGN_OR_RETURN(result.run, RunToEnd(job, graph, options));
    result.system.volume = result.run.results.at("fem.volume");
    HETD_RETURN_IF_ERROR(Download(*starts, result.system.starts));
    HETD_RETURN_IF_ERROR(Download(*columns, result.system.columns));
    HETD_RETURN_IF_ERROR(Download(*values, result.system.values));
    HETD_RETURN_IF_ERROR(Download(*rhs, result.system.rhs));
    return result;
  }

  std::optional<Buffer> starts, columns, values, rhs;
};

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
    table.insert(table.end(), {block.nodes_each(), block.size(), block.sets.empty() ? 0 : 1,
                               block.tags.empty() ? 0 : 1});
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
  SystemBuffers system;
  BufferBatch batch;
  batch.AddCopy<double>("coefficients", {coefficients}, table);
  system.AddTo(batch, *this);
  HETD_RETURN_IF_ERROR(batch.Create(*job));
  Graph graph;
  graph.Add(AssembleTask(handle_, *table, *system.values, *system.rhs,
                         options.type == ElementType::kF32, options.stabilise));
  HETD_ASSIGN_OR_RETURN(Assembly assembly, system.Fill(*job, *this, std::move(graph), options.run));
  assembly.convective_cells = assembly.run.integer_results.at("fem.convective_cells");
  return assembly;
}

absl::StatusOr<FemSolution> PreparedMesh::Solve(absl::Span<const double> coefficients,
                                                absl::Span<const double> fixed,
                                                const std::vector<Flux>& fluxes,
                                                const FemOptions& options) const {
  HETD_RETURN_IF_ERROR(CheckRequest(options.type, coefficients, cell_count_));
  if (fixed.empty()) return absl::InvalidArgumentError("each node needs a finite value or NaN");
  if (!(options.tolerance.value_or(0) >= 0) || options.max_iterations.value_or(0) < 0)
    return absl::InvalidArgumentError("the tolerance and the most iterations cannot be negative");
  std::vector<int32_t> corners;
  std::vector<double> inflows;
  for (const auto& [nodes, each, value] : fluxes) {
    HETD_RETURN_IF_ERROR(fem::CheckFlux(nodes, each, value, node_count_));
    for (size_t at = 0; at < nodes.size(); at += each) {
      corners.insert(corners.end(),
                     {nodes[at], nodes[at + 1], nodes[at + 2], each == 4 ? nodes[at + 3] : -1});
      inflows.push_back(value);
    }
  }
  const BorrowedJob job(handle_);
  std::optional<Buffer> u;
  std::optional<Tile> table, known, faces, values;
  BufferBatch batch;
  batch.Add({ElementType::kF64, node_count_, 1, {.name = "u"}}, u);
  batch.AddCopy<double>("coefficients", {coefficients}, table);
  batch.AddCopy<double>("fixed", {fixed}, known);
  batch.AddCopy<int32_t>("faces", {corners}, faces, 4);
  batch.AddCopy<double>("fluxes", {inflows}, values);
  HETD_RETURN_IF_ERROR(batch.Create(*job));
  const int method = !options.method ? 0 : options.method == Method::kCg ? 1 : 2;
  Graph graph;
  graph.Add(SolveFemTask(handle_, *table, *known, *u, faces, values,
                         options.type == ElementType::kF32, options.stabilise, method,
                         static_cast<int>(options.preconditioner), options.tolerance.value_or(-1),
                         options.max_iterations.value_or(-1)));
  HETD_ASSIGN_OR_RETURN(RunReport run, RunToEnd(*job, graph, options.run, options.on_progress));

  FemSolution solution{
      .volume = run.results.at("fem.volume"),
      .entries = entries_,
      .stabilised_cells = run.integer_results.at("fem.convective_cells"),
      .method = run.integer_results.at("fem.method") == 1 ? Method::kCg : Method::kBicgstab,
      .iteration = {.iterations = run.integer_results.at("fem.iterations"),
                    .relative_residual = run.results.at("fem.relative_residual"),
                    .warnings = std::exchange(run.warnings, {})}};
  if (const auto found = run.results.find("fem.error_estimate"); found != run.results.end())
    solution.iteration.error_estimate = found->second;
  internal::ReadPreconditioning(run, solution.iteration);
  solution.iteration.run = run;
  solution.runs.push_back(std::move(run));
  HETD_RETURN_IF_ERROR(Download(*u, solution.u));
  return solution;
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
  SystemBuffers system;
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
  HETD_ASSIGN_OR_RETURN(Assembly assembly, system.Fill(*job, prepared, std::move(graph), {}));
  return std::move(assembly.system);
}

absl::StatusOr<FemSolution> SolveFem(const Job& job, const FemProblem& problem,
                                     const FemOptions& options) {
  const absl::Time deadline = absl::Now() + options.run.timeout;
  HETD_ASSIGN_OR_RETURN(const auto mesh, PreparedMesh::Create(job, problem.mesh, options.run));
  FemOptions rest = options;
  rest.run.timeout = deadline - absl::Now();
  HETD_ASSIGN_OR_RETURN(FemSolution solution,
                        mesh.Solve(problem.coefficients, problem.fixed, problem.fluxes, rest));
  solution.runs.insert(solution.runs.begin(), mesh.run());
  return solution;
}

}  // namespace hetd
