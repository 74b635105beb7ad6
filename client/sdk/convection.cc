#include "client/sdk/convection.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "client/sdk/cell_geometry.h"
#include "client/sdk/mesh_check.h"

namespace hetd {
namespace {

using internal::CellRef;
using internal::Point;

constexpr int kSource = 16;

// The first column of C is convection too, in the form −∇·(w u).
Point VelocityOf(const double* c) { return {c[1] - c[4], c[2] - c[8], c[3] - c[12]}; }

// SUPG's τ: the least that keeps a one-dimensional solution monotone, h / 2|v| × (1 − 1 / Pe).
double TimeScale(const Mesh& mesh, absl::Span<const int32_t> nodes, const double* c) {
  Point along = VelocityOf(c);
  if (along == Point()) return 0;
  const double speed = std::hypot(along[0], along[1], along[2]);
  for (double& part : along) part /= speed;
  double low = 0, high = 0, diffusion = 0;
  for (const int32_t node : nodes) {
    const double at = internal::Dot(
        along, internal::Minus(internal::PointOf(mesh, node), internal::PointOf(mesh, nodes[0])));
    low = std::min(low, at);
    high = std::max(high, at);
  }
  for (int k = 0; k < 9; ++k) diffusion += along[k / 3] * c[5 + k / 3 * 4 + k % 3] * along[k % 3];
  const double tau = ((high - low) / 2 - diffusion / speed) / speed;
  return c[0] > 0 ? std::min(tau, 1 / c[0]) : tau;
}

// An overshoot that is too small to mend.
double SlackOf(absl::Span<const double> u) {
  const auto [least, most] = std::ranges::minmax(u);
  return 0.005 * (most - least) + 1e-14 * std::abs(most);
}

}  // namespace

// The test function φ becomes φ + τ v·∇φ, which the coefficients can express.
absl::StatusOr<std::optional<Stabilised>> Stabilise(const Mesh& mesh,
                                                    absl::Span<const double> coefficients) {
  HETD_RETURN_IF_ERROR(internal::CheckMesh(mesh));
  HETD_RETURN_IF_ERROR(internal::CheckCoefficients(mesh, coefficients));
  const auto for_each = [&](const auto& visit) {
    int64_t place = 0;
    internal::ForEachCell(mesh, [&](CellRef cell) {
      const absl::Span<const int32_t> sets = mesh.blocks[cell.block].sets;
      const int64_t set = !sets.empty()                         ? sets[cell.index]
                          : coefficients.size() > kCoefficients ? place
                                                                : 0;
      const double* const c = &coefficients[set * kCoefficients];
      visit(cell, c, TimeScale(mesh, cell.NodesIn(mesh), c));
      ++place;
    });
  };
  Stabilised result{mesh};
  for_each([&](CellRef, const double*, double tau) { result.cells += tau > 0 ? 1 : 0; });
  if (result.cells == 0) return std::nullopt;

  for (CellBlock& block : result.mesh.blocks) block.sets = {};
  result.is_touched.resize(mesh.node_count());
  for_each([&](CellRef cell, const double* c, double tau) {
    double* const own =
        &*result.coefficients.insert(result.coefficients.end(), c, c + kCoefficients);
    if (!(tau > 0)) return;
    const Point v = VelocityOf(c);
    for (int a = 0; a < 3; ++a) {
      own[4 * (a + 1)] += tau * v[a] * c[0];
      for (int b = 0; b < 3; ++b) own[4 * (a + 1) + b + 1] += tau * v[a] * v[b];
      own[kSource + a + 1] += tau * v[a] * c[kSource];
    }
    for (const int32_t node : cell.NodesIn(mesh)) result.is_touched[node] = true;
  });
  return result;
}

namespace internal {

Upwinder::Upwinder(const FemProblem& problem, std::vector<bool> is_touched)
    : fixed_(problem.fixed), is_touched_(std::move(is_touched)), candidates_(fixed_.size()) {
  is_touched_.resize(fixed_.size());
  for (const Flux& flux : problem.fluxes) {
    if (flux.value != 0) bounds_.Admit(flux.value * HUGE_VAL);
  }
  bool may_overshoot = false;
  for (size_t first = 0; first < problem.coefficients.size(); first += kCoefficients) {
    const double* const c = &problem.coefficients[first];
    may_overshoot = may_overshoot || VelocityOf(c) != Point() || (c[0] > 0 && c[5] > 0);
    if (c[0] > 0) unforced_bounds_.Admit(0);
    if (c[0] < 0 || c[4] != 0 || c[8] != 0 || c[12] != 0) {
      bounds_ = unforced_bounds_ = {-HUGE_VAL, HUGE_VAL};
    } else if (c[kSource + 1] != 0 || c[kSource + 2] != 0 || c[kSource + 3] != 0) {
      bounds_ = {-HUGE_VAL, HUGE_VAL};
    } else if (c[0] > 0 || c[kSource] != 0) {
      bounds_.Admit(c[0] > 0 ? c[kSource] / c[0] : c[kSource] * HUGE_VAL);
    }
  }
  for (size_t node = 0; node < fixed_.size(); ++node) {
    candidates_[node] = may_overshoot && std::isnan(fixed_[node]);
    if (std::isnan(fixed_[node])) continue;
    bounds_.Admit(fixed_[node]);
    unforced_bounds_.Admit(fixed_[node]);
  }
}

bool Upwinder::NeedsUnforced(absl::Span<const double> u) const {
  if (unforced_bounds_.lowest >= unforced_bounds_.highest) return false;  // It is a constant.
  const double slack = SlackOf(u);
  for (size_t node = 0; node < u.size(); ++node) {
    if (candidates_[node] && unforced_bounds_.SideOf(u[node], slack) != 0 &&
        bounds_.SideOf(u[node], slack) == 0) {
      return true;
    }
  }
  return false;
}

// Where sources leave u unbounded, a layer still shows: u is at or near an extreme, and jumps to a
// fixed neighbour by more than to any free one.
bool Upwinder::IsBesideLayer(int64_t row, absl::Span<const double> u, const AssembledSystem& system,
                             double least_jump) const {
  double jump = 0, among_free = 0, up = 0, down = 0, push = 0, size = 0;
  for (int64_t at = system.starts[row]; at < system.starts[row + 1]; ++at) {
    const double step = u[system.columns[at]] - u[row];
    up = std::max(up, step);
    down = std::max(down, -step);
    size += std::abs(system.values[at]);
    if (std::isnan(fixed_[system.columns[at]])) {
      among_free = std::max(among_free, std::abs(step));
    } else {
      push += system.values[at] * step;
      if (system.values[at] > 0 && std::abs(step) > std::abs(jump)) jump = step;
    }
  }
  // The fixed neighbours must also drive it away from themselves.
  return std::abs(jump) > std::max({least_jump, 1.2 * among_free, 3 * std::min(up, down)}) &&
         push / jump > 1e-3 * size;
}

bool Upwinder::Mend(absl::Span<const double> u, absl::Span<const double> unforced,
                    AssembledSystem& system) {
  const double slack = SlackOf(u);
  // The sources may cancel a layer of the unforced field, so both must be out on the same side.
  const auto overshoots = [&](int64_t row) {
    const int side = unforced.empty() ? 0 : unforced_bounds_.SideOf(unforced[row], slack);
    return bounds_.SideOf(u[row], slack) != 0 ||
           (side != 0 && side == unforced_bounds_.SideOf(u[row], slack));
  };
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < std::ssize(u); ++row) {
    const bool is_used = system.starts[row + 1] - system.starts[row] > 1;
    if (candidates_[row] && is_used &&
        (overshoots(row) || (is_touched_[row] && IsBesideLayer(row, u, system, 10 * slack)))) {
      rows.push_back(row);
    }
  }
  for (const int64_t row : rows) {
    candidates_[row] = false;
    for (int64_t at = system.starts[row]; at < system.starts[row + 1]; ++at) {
      const int64_t other = system.columns[at];
      if (other == row) continue;
      double& mirror = system.values[PlaceOf(system, other, row)];
      const double diffusion = std::max({0.0, system.values[at], mirror});
      system.values[at] -= diffusion;
      mirror -= diffusion;
      system.values[PlaceOf(system, row, row)] += diffusion;
      system.values[PlaceOf(system, other, other)] += diffusion;
    }
  }
  return !rows.empty();
}

}  // namespace internal
}  // namespace hetd
