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
constexpr double kDamperRate = 0.5;
// Stands for no resistance, over Z, in the weights of the level.
constexpr double kLeastResistance = 1e-9;

}  // namespace

Circuit::Circuit(int dimensions, absl::Span<const Surface> surfaces,
                 absl::Span<const InletGauge> gauges, const BuiltLinks& built, bool is_steady)
    : dimensions_(dimensions), surfaces_(std::ssize(surfaces)) {
  if (std::ranges::none_of(surfaces, &Surface::needs_circuit)) return;
  // The flow through an inlet that holds its pressure feeds the vessel's lowest note. A steady flow
  // can afford the inertia whose impedance is Z at that note, and which therefore damps it.
  const double inertia =
      2 * std::numbers::sqrt3 / std::numbers::pi * static_cast<double>(built.summary.path_length);
  source_rate_ =
      is_steady ? std::min(kInterval / kDamperResistance / inertia, kDamperRate) : kDamperRate;
  for (int i = 0; i < surfaces_; ++i) {
    const Surface& surface = surfaces[i];
    const double time = surface.compliance * surface.distal_resistance;
    const double lost = time > 0 ? -std::expm1(-kInterval / time) : 1,
                 pressure = (surface.density - 1) / 3;
    outlets_.push_back(
        {i, pressure, surface.proximal_resistance, 1 - lost, surface.distal_resistance * lost});
    sources_.push_back({i, pressure, gauges[i]});
  }
  std::vector<double> areas(surfaces_), flows(surfaces_);
  int64_t number = 0;
  for (const std::vector<BuiltLink>& block : built.blocks) {
    for (const BuiltLink& one : block) {
      const int surface = one.link.surface();
      areas[surface] += 6 * WeightOf(dimensions, one.link.direction());
      flows[surface] += one.amount;
      if (one.link.kind() == kOutlet) outlets_[surface].links.push_back(number);
      if (surfaces[surface].holds_pressure)
        sources_[surface].inlets.push_back({number, one.link.direction(), one.amount});
      ++number;
    }
  }
  for (int i = 0; i < surfaces_; ++i) {
    outlets_[i].impedance = sources_[i].impedance = std::numbers::inv_sqrt3 / areas[i];
    for (Source::Inlet& inlet : sources_[i].inlets) inlet.share /= flows[i];
  }
  std::erase_if(outlets_, [](const Outlet& outlet) { return outlet.links.empty(); });
  std::erase_if(sources_, [](const Source& source) { return source.inlets.empty(); });
}

// Its state has the flow in the place of the pressure, and the inertia's part of it as the damper.
template <typename Real>
void Circuit::Steer(const Source& source, const Real* values, double datum, double wanted,
                    CircuitRecord& state) const {
  double weighted = 0, weights = 0;
  for (const auto& [link, k, share] : source.inlets) {
    const double in = values[link * kLinkValues + kIncoming],
                 out = values[link * kLinkValues + kOutgoing];
    weighted +=
        source.gauge.Weighted(k, in + out - 2 * (1 - datum) * WeightOf(dimensions_, k), in - out);
    weights += source.gauge.WeightOfLink(k);
  }
  state.pressure =
      state.damper + kDamperResistance * (wanted - weighted / weights) / source.impedance;
  state.damper += source_rate_ * (state.pressure - state.damper);
}

// Over an interval, an outlet's load is a source E behind a resistance R, and its damper a source D
// behind r. With the lattice's pressure p, the outflow is Q = (level + p − E) / R + (p − D) / r.
template <typename Real>
void Circuit::Advance(const Real* values, double datum, double risen, CircuitRecord* state) const {
  const auto ramped = [&](double pressure) {
    return sources_.empty() ? pressure : std::lerp(sources_[0].pressure, pressure, risen);
  };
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
        Branch{ramped(outlet.base_pressure) + outlet.decay * own.stored, resistance,
               1 / (1 / resistance + 1 / damping), outflow + own.damper / damping});
    // The level makes Σ p / R vanish.
    const double weight = branch.parallel / resistance / resistance;
    weighted += weight * (branch.source + resistance * branch.drive);
    weights += weight;
  }
  const double level = state[surfaces_].pressure =
      sources_.empty() ? weighted / weights : sources_[0].pressure;
  for (const Source& source : sources_)
    Steer(source, values, datum, ramped(source.pressure) - level, state[source.surface]);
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
  for (const Source& source : sources_) {
    for (const Source::Inlet& inlet : source.inlets)
      values[inlet.link * kLinkValues + kAmount] = inlet.share * state[source.surface].pressure;
  }
}

template void Circuit::Advance(const float*, double, double, CircuitRecord*) const;
template void Circuit::Advance(const double*, double, double, CircuitRecord*) const;
template void Circuit::Apply(const CircuitRecord*, double, float*) const;
template void Circuit::Apply(const CircuitRecord*, double, double*) const;

}  // namespace hetd::lbm
