#include "kernels/fem/scalar_system.h"

#include <numeric>

#include "base/fem/conditions.h"
#include "base/status_macros.h"
#include "kernels/fem/assembly.h"

namespace hetd::fem {
namespace {

// Adds ∫ transfer φᵢ φⱼ over a face.
void AddTransfer(const Cell& face, double transfer, Equations& equations) {
  const size_t count = face.nodes.size();
  double matrix[kMaxFaceNodes][kMaxFaceNodes] = {};
  for (const auto& [weight, shapes] : face.element->samples) {
    const double share = transfer * weight * space::Length(face.MapAt(shapes).Normal());
    for (size_t i = 0; i < count; ++i) {
      for (size_t j = 0; j < count; ++j) matrix[i][j] += shapes[i][0] * shapes[j][0] * share;
    }
  }
  const Pattern pattern = equations.pattern();
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = 0; j < count; ++j)
      equations.values[pattern.PositionOf(face.nodes[i], face.nodes[j])] += matrix[i][j];
  }
}

absl::Status AddFluxes(const Problem& problem, ScalarSystem& system) {
  Equations& equations = system.equations;
  system.transfers.clear();
  for (const Flux& flux : problem.fluxes) {
    const Cell face = flux.FaceIn(problem.mesh);
    HETD_RETURN_IF_ERROR(CheckFace(face, equations.pattern()));
    AddFaceLoad(face, flux.value, absl::MakeSpan(equations.rhs));
    if (flux.transfer == 0) continue;
    system.transfers.resize(equations.rows());
    AddFaceLoad(face, flux.transfer, absl::MakeSpan(system.transfers));
    AddTransfer(face, flux.transfer, equations);
  }
  for (size_t i = 0; i < system.transfers.size(); ++i) equations.sums[i] += system.transfers[i];
  for (size_t i = 0; i < problem.loads.size(); ++i) equations.rhs[i] += problem.loads[i];
  return absl::OkStatus();
}

}  // namespace

Balance ScalarSystem::BalanceOf(absl::Span<const double> u,
                                absl::Span<const double> residual) const {
  Balance balance = {source};
  for (size_t i = 0; i < u.size() && absorbs; ++i)
    balance.absorbed +=
        equations.rhs[i] - residual[i] - (transfers.empty() ? 0 : transfers[i] * u[i]);
  return balance;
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

absl::StatusOr<std::vector<double>> Residual(Team& team, const Equations& equations,
                                             absl::Span<const double> u) {
  const Pattern pattern = equations.pattern();
  std::vector<double> residual(pattern.rows());
  HETD_RETURN_IF_ERROR(ForEach(team, pattern.rows(), kChunkCells, [&](int64_t row) {
    double product = 0;
    for (int64_t at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at)
      product += equations.values[at] * (u[pattern.columns[at]] - u[row]);
    residual[row] = equations.rhs[row] - equations.sums[row] * u[row] - product;
  }));
  return residual;
}

}  // namespace hetd::fem
