#include "kernels/fem/maximum_principle.h"

#include "base/status_macros.h"

namespace hetd::fem {

void MaximumPrinciple::Bounds::AllowFor(const double* c) {
  constexpr Range kUnbounded = {-HUGE_VAL, HUGE_VAL};
  const double reaction = c[kReaction], source = c[kSource];
  if (reaction > 0) unforced.Include(0);
  if (reaction < 0 || c[DiffusionAt(0, 0)] < 0 || HasConservativeForm(c)) {
    forced = unforced = kUnbounded;
  } else if (c[kSource + 1] != 0 || c[kSource + 2] != 0 || c[kSource + 3] != 0) {
    forced = kUnbounded;
  } else if (reaction > 0 || source != 0) {
    forced.Include(reaction > 0 ? source / reaction : source * HUGE_VAL);
  }
}

absl::StatusOr<MaximumPrinciple> MaximumPrinciple::Create(Team& team, const Problem& problem) {
  const Mesh& mesh = problem.mesh;
  const auto bound = [&](int64_t first, int64_t end, Bounds& part) {
    for (int64_t cell = first; cell < end; ++cell) part.AllowFor(problem.SetOf(cell));
  };
  HETD_ASSIGN_OR_RETURN(const auto parts,
                        MapChunks<Bounds>(team, mesh.cell_count(), kChunkCells, bound));
  MaximumPrinciple principle;
  auto& [forced, unforced] = principle.bounds_;
  for (const Bounds& part : parts) {
    forced.Include(part.forced);
    unforced.Include(part.unforced);
  }
  for (const Flux& flux : problem.fluxes) {
    if (flux.transfer > 0) {
      forced.Include(flux.value / flux.transfer);
      unforced.Include(0);
    } else if (flux.value != 0) {
      forced.Include(flux.value * HUGE_VAL);
    }
  }
  for (const double load : problem.loads) {
    if (load != 0) forced.Include(load * HUGE_VAL);
  }
  for (int32_t node = 0; node < mesh.node_count(); ++node) {
    if (mesh.CellsAround(node).empty()) continue;
    if (problem.IsFixed(node)) {
      forced.Include(problem.fixed[node]);
      unforced.Include(problem.fixed[node]);
    } else {
      principle.nodes_.push_back(node);
    }
  }
  return principle;
}

double MaximumPrinciple::SlackOf(absl::Span<const double> u) const {
  Range taken = std::isfinite(bounds_.unforced.highest) ? bounds_.unforced : Range();
  for (const int32_t node : nodes_) taken.Include(u[node]);
  return 0.005 * (taken.highest - taken.lowest) + 1e-14 * std::abs(taken.highest);
}

bool MaximumPrinciple::IsBrokenBy(absl::Span<const double> u) const {
  const double slack = SlackOf(u);
  return std::ranges::any_of(
      nodes_, [&](int32_t node) { return std::abs(bounds_.forced.Excess(u[node])) > slack; });
}

bool MaximumPrinciple::NeedsUnforced(absl::Span<const double> u) const {
  if (bounds_.unforced.lowest >= bounds_.unforced.highest) return false;  // It is a constant.
  const double slack = SlackOf(u);
  return std::ranges::any_of(nodes_, [&](int32_t node) {
    return std::abs(bounds_.unforced.Excess(u[node]) - bounds_.forced.Excess(u[node])) > slack;
  });
}

void MaximumPrinciple::CutOff(absl::Span<const double> unforced, std::vector<double>& u) const {
  for (const int32_t node : nodes_) {
    if (!unforced.empty()) {
      // The sources may cancel a layer of the unforced field, so only what both exceed by counts.
      const double excess = bounds_.unforced.Excess(u[node]);
      u[node] -= std::clamp(bounds_.unforced.Excess(unforced[node]), std::min(excess, 0.0),
                            std::max(excess, 0.0));
    }
    u[node] = std::min(std::max(u[node], bounds_.forced.lowest), bounds_.forced.highest);
  }
}

}  // namespace hetd::fem
