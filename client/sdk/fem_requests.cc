#include "client/sdk/fem_requests.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"
#include "client/sdk/mesh_check.h"
#include "client/sdk/prepared.h"
#include "client/sdk/run_to_end.h"

namespace hetd::internal {
namespace {

// Adds the `values` at so many points, or if there are none, the constant.
absl::Status Append(const char* name, absl::Span<const double> values, double constant,
                    int64_t points, std::vector<double>& all) {
  if (!values.empty() && std::ssize(values) != points) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a flux has %d %s for its faces' %d quadrature points", values.size(), name, points));
  }
  all.insert(all.end(), values.begin(), values.end());
  if (values.empty()) all.insert(all.end(), points, constant);
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckRequest(ElementType type, absl::Span<const double> coefficients, int64_t cells) {
  if (type != ElementType::kF32 && type != ElementType::kF64)
    return absl::InvalidArgumentError("cells are integrated in f32 or f64");
  if (!coefficients.empty()) return absl::OkStatus();
  return cells == 0 ? absl::InvalidArgumentError("the mesh has no cells")
                    : fem::CheckSets(0, cells, 0, {});
}

absl::Status CheckLimits(std::optional<double> tolerance, std::optional<int64_t> max_iterations) {
  if (tolerance.value_or(0) >= 0 && max_iterations.value_or(0) >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError("the tolerance and the most iterations cannot be negative");
}

absl::Status CheckLength(const char* name, absl::Span<const double> values, int64_t count) {
  if (std::ssize(values) == count) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("%s has %d values, where the mesh needs %d", name, values.size(), count));
}

void SystemBuffers::AddTo(BufferBatch& batch, const PreparedMesh& mesh, int64_t unknowns_at_node) {
  const int64_t rows = unknowns_at_node * mesh.node_count();
  const int64_t entries = unknowns_at_node * unknowns_at_node * mesh.entries();
  batch.Add({ElementType::kI64, rows + 1, 1, {.name = "starts"}}, starts);
  batch.Add({ElementType::kI32, entries, 1, {.name = "columns"}}, columns);
  batch.Add({ElementType::kF64, entries, 1, {.name = "values"}}, values);
  batch.Add({ElementType::kF64, rows, 1, {.name = "rhs"}}, rhs);
}

absl::StatusOr<Assembly> SystemBuffers::Fill(const Job& job, const PreparedMesh& mesh,
                                             const Graph& graph, const RunOptions& options) const {
  Assembly result{{.unglued = mesh.unglued()}};
  HETD_ASSIGN_OR_RETURN(result.run, RunToEnd(job, graph, options));
  result.system.volume = result.run.results.at("fem.volume");
  HETD_RETURN_IF_ERROR(Download(*starts, result.system.starts));
  HETD_RETURN_IF_ERROR(Download(*columns, result.system.columns));
  HETD_RETURN_IF_ERROR(Download(*values, result.system.values));
  HETD_RETURN_IF_ERROR(Download(*rhs, result.system.rhs));
  return result;
}

absl::Status ProblemBuffers::AddTo(BufferBatch& batch, CellType type, int64_t node_count,
                                   absl::Span<const double> table, absl::Span<const double> known,
                                   const std::vector<Flux>& given) {
  if (known.empty()) return absl::InvalidArgumentError("each node needs a finite value or NaN");
  int rows = 0;
  bool has_films = false;
  for (const Flux& flux : given) {
    rows = std::max(rows, flux.nodes_each);
    has_films |= flux.transfer != 0 || !flux.transfers.empty();
  }
  for (int64_t point_end = 0; const Flux& flux : given) {
    const int each = flux.nodes_each;
    HETD_ASSIGN_OR_RETURN(
        const fem::Element* const face,
        fem::CheckFlux(*ElementOf(type), flux.faces, each, flux.value, node_count));
    const int64_t points = std::ssize(flux.faces) / each * std::ssize(face->samples);
    face_ends.push_back(std::ssize(values_) + std::ssize(flux.faces) / each);
    point_ends.push_back(point_end += points);
    values_.resize(face_ends.back(), flux.value);
    if (!has_films) continue;
    HETD_RETURN_IF_ERROR(Append("transfers", flux.transfers, flux.transfer, points, transfers_));
    HETD_RETURN_IF_ERROR(Append("ambients", flux.ambients, flux.ambient, points, ambients));
  }
  for (const Flux& flux : given) {
    for (size_t at = 0; at < flux.faces.size(); at += flux.nodes_each) {
      for (int i = 0; i < rows; ++i)
        nodes_.push_back(i < flux.nodes_each ? flux.faces[at + i] : -1);
    }
  }
  batch.AddCopy<double>("coefficients", {table}, coefficients);
  batch.AddCopy<double>("fixed", {known}, fixed);
  batch.AddCopy<int32_t>("faces", {nodes_}, faces, rows);
  batch.AddCopy<double>("fluxes", {values_}, fluxes);
  batch.AddCopy<double>("transfers", {transfers_}, transfers);
  return absl::OkStatus();
}

absl::Status SideBuffers::AddTo(BufferBatch& batch, absl::Span<const int32_t> sides,
                                int components) {
  if (sides.size() % 2 != 0) return absl::InvalidArgumentError("each side needs a node and a cell");
  batch.AddCopy<int32_t>("sides", {sides}, pairs, 2);
  if (!sides.empty())
    batch.Add({ElementType::kF64, components, std::ssize(sides) / 2, {.name = "at_sides"}}, values);
  return absl::OkStatus();
}

absl::Status SideBuffers::Read(std::vector<double>& out) const {
  return values ? Download(*values, out) : absl::OkStatus();
}

int MethodNumber(const FemOptions& options) {
  return !options.method ? 0 : 1 + static_cast<int>(*options.method);
}

IterationReport TakeIteration(RunReport& run) {
  IterationReport report = {.iterations = run.integer_results.at("fem.iterations"),
                            .relative_residual = run.results.at("fem.relative_residual"),
                            .warnings = std::exchange(run.warnings, {})};
  if (const auto found = run.results.find("fem.error_estimate"); found != run.results.end())
    report.error_estimate = found->second;
  ReadPreconditioning(run, report);
  report.run = run;
  return report;
}

FemSolution DescribeSystem(const RunReport& run, int64_t entries) {
  using Method = IterationOptions::Method;
  return {.volume = run.results.at("fem.volume"),
          .entries = entries,
          .stabilised_cells = run.integer_results.at("fem.convective_cells"),
          .method = static_cast<Method>(run.integer_results.at("fem.method") - 1)};
}

void SolutionBuffers::AddTo(BufferBatch& batch, int64_t node_count, const ProblemBuffers& problem) {
  batch.Add({ElementType::kF64, node_count, 1, {.name = "u"}}, u);
  batch.Add({ElementType::kF64, node_count, 1, {.name = "remainder"}}, remainder);
  batch.Add({ElementType::kF64, node_count, 1, {.name = "reactions"}}, reactions);
  face_ends = problem.face_ends;
  if (!face_ends.empty() && face_ends.back() > 0)
    batch.Add({ElementType::kF64, face_ends.back(), 1, {.name = "inflows"}}, inflows);
}

absl::Status SolutionBuffers::Read(RunReport run, FemSolution& solution) const {
  solution.source = run.results.at("fem.source");
  solution.absorbed = run.results.at("fem.absorbed");
  solution.stored = run.results.at("fem.stored");
  solution.iteration = TakeIteration(run);
  solution.runs.push_back(std::move(run));
  std::vector<double> at_faces;
  if (inflows) HETD_RETURN_IF_ERROR(Download(*inflows, at_faces));
  for (int64_t first = 0; const int64_t end : face_ends) {
    solution.inflows.push_back(
        std::accumulate(at_faces.begin() + first, at_faces.begin() + end, 0.0));
    first = end;
  }
  HETD_RETURN_IF_ERROR(Download(*reactions, solution.reactions));
  HETD_RETURN_IF_ERROR(Download(*remainder, solution.remainder));
  return Download(*u, solution.u);
}

}  // namespace hetd::internal
