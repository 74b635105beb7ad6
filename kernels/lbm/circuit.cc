#include "kernels/lbm/circuit.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/lbm/geometry.h"

namespace hetd::lbm {
namespace {

// The damper's resistance, over Z. The coupling lags by an interval, so a larger one would amplify
// the shortest waves faster than viscosity damps them.
constexpr double kDamperResistance = 0.25;
// The part of the way to the outlet's pressure that the damper goes in an interval. With more, the
// lag would outweigh its resistance.
constexpr double kDamperRate = 0.25;
// Stands for no resistance, over Z, in the weights of the level.
constexpr double kLeastResistance = 1e-9;

}  // namespace

Circuit::Circuit(int dimensions, absl::Span<const Surface> surfaces, absl::Span<const Link> links)
    : surfaces_(std::ssize(surfaces)) {
  if (std::ranges::none_of(surfaces, &Surface::has_resistance)) return;
  std::vector<Outlet> by_surface;
  by_surface.reserve(surfaces.size());
  for (const Surface& surface : surfaces) {
    const double time = surface.compliance * surface.distal_resistance;
    const double lost = time > 0 ? -std::expm1(-kInterval / time) : 1;
    by_surface.push_back({static_cast<int>(by_surface.size()), (surface.density - 1) / 3,
                          surface.proximal_resistance, 1 - lost, surface.distal_resistance * lost});
  }
  std::vector<double> areas(surfaces.size());
  for (int64_t i = 0; i < std::ssize(links); ++i) {
    if (links[i].kind() != kOutlet) continue;
    by_surface[links[i].surface()].links.push_back(i);
    areas[links[i].surface()] += 6 * WeightOf(dimensions, links[i].direction());
  }
  for (Outlet& outlet : by_surface) {
    if (outlet.links.empty()) continue;
    outlet.impedance = std::numbers::inv_sqrt3 / areas[outlet.surface];
    outlets_.push_back(std::move(outlet));
  }
}

// Over an interval, an outlet's load is a source E behind a resistance R, and its damper a source D
// behind r. With the lattice's pressure p, the outflow is Q = (level + p − E) / R + (p − D) / r.
template <typename Real>
void Circuit::Advance(const Real* values, CircuitRecord* state) const {
  struct Branch {
    double source, resistance;
    double parallel;  // Of R and r.
    double drive;     // Q + D / r
  };
  std::vector<Branch> branches;
  branches.reserve(outlets_.size());
  double weighted = 0, weights = 0;
  for (const Outlet& outlet : outlets_) {
    double outflow = 0;
    for (const int64_t link : outlet.links)
      outflow += values[link * kLinkValues + kOutgoing] - values[link * kLinkValues + kIncoming];
    const CircuitRecord& own = state[outlet.surface];
    const double damping = kDamperResistance * outlet.impedance;
    const double resistance =
        std::max(outlet.proximal + outlet.charging, kLeastResistance * outlet.impedance);
    const Branch& branch = branches.emplace_back(
        Branch{outlet.base_pressure + outlet.decay * own.stored, resistance,
               1 / (1 / resistance + 1 / damping), outflow + own.damper / damping});
    // The level makes Σ p / R vanish.
    const double weight = branch.parallel / resistance / resistance;
    weighted += weight * (branch.source + resistance * branch.drive);
    weights += weight;
  }
  const double level = state[surfaces_].pressure = weighted / weights;
  for (size_t i = 0; i < outlets_.size(); ++i) {
    const Outlet& outlet = outlets_[i];
    const Branch& branch = branches[i];
    CircuitRecord& own = state[outlet.surface];
    own.pressure = branch.parallel * (branch.drive + (branch.source - level) / branch.resistance);
    const double through_load =
        branch.drive - own.pressure / (kDamperResistance * outlet.impedance);
    own.stored = outlet.decay * own.stored + outlet.charging * through_load;
    own.damper += kDamperRate * (own.pressure - own.damper);
  }
}

template <typename Real>
void Circuit::Apply(const CircuitRecord* state, double datum, Real* values) const {
  for (const Outlet& outlet : outlets_) {
    const Real amount = 3 * state[outlet.surface].pressure + (1 - datum);
    for (const int64_t link : outlet.links) values[link * kLinkValues + kAmount] = amount;
  }
}

template void Circuit::Advance(const float*, CircuitRecord*) const;
template void Circuit::Advance(const double*, CircuitRecord*) const;
template void Circuit::Apply(const CircuitRecord*, double, float*) const;
template void Circuit::Apply(const CircuitRecord*, double, double*) const;

}  // namespace hetd::lbm
