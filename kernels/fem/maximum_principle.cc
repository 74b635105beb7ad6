#include "kernels/fem/maximum_principle.h"

#include "absl/strings/str_format.h"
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

void MaximumPrinciple::Bounds::AllowFor(absl::Span<const double> loads, const Films& films,
                                        absl::Span<const double> ambients) {
  Range driven = forced;  // A local one stays in registers.
  for (const double load : loads) {
    if (load != 0) driven.Include(load * HUGE_VAL);
  }
  films.ForEachAmbient(ambients, [&](double ambient) { driven.Include(ambient); });
  forced = driven;
  if (!films.empty()) unforced.Include(0);
}

absl::StatusOr<MaximumPrinciple> MaximumPrinciple::OverTime(Team& team, const Problem& problem) {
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
    if (flux.value != 0) forced.Include(flux.value * HUGE_VAL);
  }
  for (int32_t node = 0; node < mesh.node_count(); ++node) {
    if (mesh.CellsAround(node).empty()) continue;
    (problem.IsFixed(node) ? principle.fixed_nodes_ : principle.nodes_).push_back(node);
  }
  return principle;
}

absl::StatusOr<MaximumPrinciple> MaximumPrinciple::Create(Team& team, const Problem& problem,
                                                          const Films& films) {
  HETD_ASSIGN_OR_RETURN(MaximumPrinciple principle, OverTime(team, problem));
  principle.bounds_.AllowFor(problem.loads, films, problem.ambients);
  for (const int32_t node : principle.fixed_nodes_) {
    principle.bounds_.forced.Include(problem.fixed[node]);
    principle.bounds_.unforced.Include(problem.fixed[node]);
  }
  return principle;
}

void MaximumPrinciple::Widen(Range& reach, absl::Span<const double> u,
                             absl::Span<const double> fixed, absl::Span<const double> loads,
                             const Films& films, absl::Span<const double> ambients) const {
  if (reach.empty()) {
    for (const int32_t node : nodes_) reach.Include(u[node]);
  }
  Bounds now = bounds_;
  now.AllowFor(loads, films, ambients);
  reach.Include(now.forced);
  for (const int32_t node : fixed_nodes_) reach.Include(fixed[node]);
}

void MaximumPrinciple::Include(Range& taken, absl::Span<const double> u) const {
  Range all = taken;  // A local one stays in registers.
  for (const int32_t node : nodes_) all.Include(u[node]);
  for (const int32_t node : fixed_nodes_) all.Include(u[node]);
  taken = all;
}

std::optional<std::string> MaximumPrinciple::WarningFor(const Range& reach, const Range& taken,
                                                        absl::Span<const double> u) const {
  double worst = 0, excess = 0;
  for (const int32_t node : nodes_) {
    if (std::abs(reach.Excess(u[node])) <= excess) continue;
    worst = u[node];
    excess = std::abs(reach.Excess(worst));
  }
  if (excess == 0 || excess <= SlackOf(std::isfinite(reach.span()) ? reach : taken, u))
    return std::nullopt;
  const std::string bounds =
      std::isinf(reach.highest) ? absl::StrFormat("above %.6g", reach.lowest)
      : std::isinf(reach.lowest)
          ? absl::StrFormat("below %.6g", reach.highest)
          : absl::StrFormat("between %.6g and %.6g", reach.lowest, reach.highest);
  return absl::StrFormat(
      "u reaches %.6g, while the exact solution stays %s. Refine the mesh where u changes "
      "suddenly, or if the steps are few, shorten them",
      worst, bounds);
}

double MaximumPrinciple::SlackOf(const Range& given, absl::Span<const double> u) const {
  Range taken = std::isfinite(given.span()) ? given : Range();
  for (const int32_t node : nodes_) taken.Include(u[node]);
  return 0.005 * taken.span() + 1e-14 * std::abs(taken.highest);
}

bool MaximumPrinciple::IsBrokenBy(absl::Span<const double> u) const {
  const double slack = SlackOf(bounds_.unforced, u);
  return std::ranges::any_of(
      nodes_, [&](int32_t node) { return std::abs(bounds_.forced.Excess(u[node])) > slack; });
}

bool MaximumPrinciple::NeedsUnforced(absl::Span<const double> u) const {
  if (bounds_.unforced.lowest >= bounds_.unforced.highest) return false;  // It is a constant.
  const double slack = SlackOf(bounds_.unforced, u);
  return std::ranges::any_of(nodes_, [&](int32_t node) {
    return std::abs(bounds_.unforced.Excess(u[node]) - bounds_.forced.Excess(u[node])) > slack;
  });
}

void MaximumPrinciple::CutOff(absl::Span<const double> unforced, PreciseField& u) const {
  for (const int32_t node : nodes_) {
    double value = u.values[node];
    if (!unforced.empty()) {
      // The sources may cancel a layer of the unforced field, so only what both exceed by counts.
      const double excess = bounds_.unforced.Excess(value);
      value -= std::clamp(bounds_.unforced.Excess(unforced[node]), std::min(excess, 0.0),
                          std::max(excess, 0.0));
    }
    value = std::min(std::max(value, bounds_.forced.lowest), bounds_.forced.highest);
    if (value != u.values[node]) u.Set(node, {value});
  }
}

}  // namespace hetd::fem
