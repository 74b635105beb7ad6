#include "client/sdk/maximum_principle.h"

#include "client/sdk/convection.h"

namespace hetd::internal {

MaximumPrinciple::MaximumPrinciple(const FemProblem& problem) {
  constexpr Range kUnbounded = {-HUGE_VAL, HUGE_VAL};
  for (const Flux& flux : problem.fluxes) {
    if (flux.value != 0) range_.Admit(flux.value * HUGE_VAL);
  }
  std::vector<bool> is_used(problem.fixed.size());
  ForEachCellWith(problem.mesh, problem.coefficients, [&](CellRef cell, const double* c) {
    for (const int32_t node : cell.NodesIn(problem.mesh)) is_used[node] = true;
    const double reaction = c[kReaction], source = c[kSource];
    if (reaction > 0) unforced_range_.Admit(0);
    if (reaction < 0 || c[DiffusionAt(0, 0)] < 0 || HasConservativeForm(c)) {
      range_ = unforced_range_ = kUnbounded;
    } else if (c[kSource + 1] != 0 || c[kSource + 2] != 0 || c[kSource + 3] != 0) {
      range_ = kUnbounded;
    } else if (reaction > 0 || source != 0) {
      range_.Admit(reaction > 0 ? source / reaction : source * HUGE_VAL);
    }
  });
  for (int32_t node = 0; node < std::ssize(is_used); ++node) {
    if (!is_used[node]) continue;
    if (std::isnan(problem.fixed[node])) {
      nodes_.push_back(node);
    } else {
      range_.Admit(problem.fixed[node]);
      unforced_range_.Admit(problem.fixed[node]);
    }
  }
}

double MaximumPrinciple::SlackOf(absl::Span<const double> u) const {
  Range taken = std::isfinite(unforced_range_.highest) ? unforced_range_ : Range();
  for (const int32_t node : nodes_) taken.Admit(u[node]);
  return 0.005 * (taken.highest - taken.lowest) + 1e-14 * std::abs(taken.highest);
}

bool MaximumPrinciple::IsBrokenBy(absl::Span<const double> u) const {
  const double slack = SlackOf(u);
  return std::ranges::any_of(
      nodes_, [&](int32_t node) { return std::abs(range_.Excess(u[node])) > slack; });
}

bool MaximumPrinciple::NeedsUnforced(absl::Span<const double> u) const {
  if (unforced_range_.lowest >= unforced_range_.highest) return false;  // It is a constant.
  const double slack = SlackOf(u);
  return std::ranges::any_of(nodes_, [&](int32_t node) {
    return std::abs(unforced_range_.Excess(u[node]) - range_.Excess(u[node])) > slack;
  });
}

void MaximumPrinciple::CutOff(absl::Span<const double> unforced, std::vector<double>& u) const {
  for (const int32_t node : nodes_) {
    if (!unforced.empty()) {
      // The sources may cancel a layer of the unforced field, so only what both exceed by counts.
      const double excess = unforced_range_.Excess(u[node]);
      u[node] -= std::clamp(unforced_range_.Excess(unforced[node]), std::min(excess, 0.0),
                            std::max(excess, 0.0));
    }
    u[node] = std::min(std::max(u[node], range_.lowest), range_.highest);
  }
}

}  // namespace hetd::internal
