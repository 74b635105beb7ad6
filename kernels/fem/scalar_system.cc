#include "kernels/fem/scalar_system.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/fem/conditions.h"
#include "base/status_macros.h"
#include "kernels/fem/assembly.h"

namespace hetd::fem {
namespace {

// CheckFace sees only that the nodes share a cell, which those of a diagonal do too.
absl::Status CheckIsSide(const Mesh& mesh, const Cell& face) {
  const absl::Span<const int32_t> corners = face.Straightened().nodes;
  for (const int32_t number : mesh.CellsAround(corners[0])) {
    const Cell cell = mesh.cell(number);
    for (const Face& side : cell.element->faces) {
      const auto is_on_side = [&](int32_t node) {
        return std::ranges::any_of(CornersOf(side), [&](int i) { return cell.nodes[i] == node; });
      };
      if (std::ranges::all_of(corners, is_on_side)) return absl::OkStatus();
    }
  }
  return absl::InvalidArgumentError(absl::StrCat("the face with a flux on the nodes ",
                                                 absl::StrJoin(face.nodes, ", "),
                                                 " is no face of a cell"));
}

absl::Status AddFluxes(const Problem& problem, ScalarSystem& system) {
  Equations& equations = system.equations;
  system.given_inflows.clear();
  for (const Flux& flux : problem.fluxes) {
    const Cell face = flux.FaceIn(problem.mesh);
    HETD_RETURN_IF_ERROR(CheckFace(face, equations.pattern()));
    HETD_RETURN_IF_ERROR(CheckIsSide(problem.mesh, face));
    system.given_inflows.push_back(
        flux.value == 0 ? 0 : AddFaceLoad(face, flux.value, absl::MakeSpan(equations.rhs)));
  }
  for (size_t i = 0; i < problem.loads.size(); ++i) equations.rhs[i] += problem.loads[i];
  system.films = Films(problem);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Flows> ScalarSystem::FlowsOf(Team& team, const Equations& cells,
                                            const PreciseField& u,
                                            absl::Span<const double> ambients,
                                            bool is_forced) const {
  Flows flows = {.balance = {source}, .inflows = given_inflows};
  HETD_ASSIGN_OR_RETURN(flows.residual, ResidualOf(team, cells, u, is_forced));
  auto& [net, gross, steepest] = flows.residual;
  for (size_t i = 0; i < net.size() && absorbs; ++i)
    flows.balance.absorbed += cells.rhs[i] - net[i];
  if (films.empty()) return flows;
  std::vector<double> inflows(net.size());
  films.AddInflows(u, is_forced ? ambients : absl::Span<const double>(), absl::MakeSpan(inflows),
                   absl::MakeSpan(flows.inflows));
  // At a corner of the second order, a face's flows cancel to their rounding.
  const double least =
      1e-8 * std::abs(std::ranges::max(inflows, {}, [](double x) { return std::abs(x); }));
  for (size_t i = 0; i < net.size(); ++i) {
    net[i] += inflows[i];
    if (inflows[i] != 0) gross[i] += std::max(std::abs(inflows[i]), least);
  }
  return flows;
}

scheduler::TaskStream AssembleScalar(prepared::HostSteps* steps, const PreparedMesh* prepared,
                                     const Problem* problem, Traits traits,
                                     scheduler::ElementType type, ScalarSystem* system) {
  const Integrand integrand = {
      type,
      [&](int64_t cell, double* c) { problem->CoefficientsOf(cell, traits.upwinded_cells > 0, c); },
      traits.has_row_sums()};
  const prepared::HostSteps::Work finish = [&](Team&) -> absl::Status {
    HETD_RETURN_IF_ERROR(prepared->folds());
    HETD_RETURN_IF_ERROR(CheckGlued(prepared->unglued()));
    const std::vector<double>& rhs = system->equations.rhs;
    system->source = std::accumulate(rhs.begin(), rhs.end(), 0.0);
    system->absorbs = traits.HasAny(kConvection | kAnyReaction | kConservativeForm);
    return AddFluxes(*problem, *system);
  };
  const std::vector<scheduler::Operand> none;
  co_yield scheduler::Group(
      Assemble(steps, &problem->mesh, integrand, &system->equations, &system->volume));
  co_yield scheduler::Group(steps->Run(none, finish));
}

absl::StatusOr<Residual> ResidualOf(Team& team, const Equations& equations, const PreciseField& u,
                                    bool is_forced) {
  const Pattern pattern = equations.pattern();
  Residual residual = {std::vector<double>(pattern.rows()), std::vector<double>(pattern.rows())};
  // Side by side, so that a neighbour's two parts cost one cache miss.
  LargeVector<std::array<double, 2>> pairs(pattern.rows());
  HETD_RETURN_IF_ERROR(ForEach(team, pattern.rows(), kChunkElements,
                               [&](int64_t i) { pairs[i] = {u.values[i], u.remainders[i]}; }));
  const auto fill = [&](int64_t first, int64_t end, double& steepest) {
    for (int64_t row = first; row < end; ++row) {
      double net = is_forced ? equations.rhs[row] : 0;
      if (equations.sums[row] != 0) net = (DoubleDouble{net} - u[row] * equations.sums[row]).high;
      double gross = std::abs(net), greatest = 0;
      const auto [high, low] = pairs[row];
      for (int64_t at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
        const std::array<double, 2>& other = pairs[pattern.columns[at]];
        const double rise = (other[0] - high) + (other[1] - low),
                     flow = equations.values[at] * rise;
        net -= flow;
        gross += std::abs(flow);
        greatest = std::max(greatest, std::abs(rise));
      }
      residual.net[row] = net;
      residual.gross[row] = gross;
      steepest = std::max(steepest, greatest);
    }
  };
  HETD_ASSIGN_OR_RETURN(const auto parts,
                        MapChunks<double>(team, pattern.rows(), kChunkCells, fill));
  residual.steepest = std::ranges::max(parts);
  return residual;
}

}  // namespace hetd::fem
