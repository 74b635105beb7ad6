// A flow that is ready to run: its lattice, its geometry, and how its numbers are to be read.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/flow/cells.h"
#include "client/flow/wall_shear.h"
#include "client/flow/wall_surface.h"
#include "hetd/flow/voxelise.h"
#include "hetd/lattice.h"

namespace hetd::flow {

// A vessel's opening, in lattice units.
struct Port {
  int side;  // Of the box, or -1.
  int surface;
  Vector3 centre;
  double diameter;  // Of a circle with its area.
  Vector3 normal;   // Into the fluid.
  bool is_inlet = false;
};

// The viscosity at this shear rate, over the least.
inline double Thickening(const CarreauYasuda& fluid, double shear_rate) {
  const auto [ratio, time, a, n] = fluid;
  return 1 + (ratio - 1) * std::pow(1 + std::pow(time * shear_rate, a), (n - 1) / a);
}

struct Case {
  // What solid cells are made of.
  static constexpr int kObstacle = 0;

  Mask mask() const { return {{spec.extent()}, geometry.solid, geometry.cuts, fluid.get()}; }
  int64_t fluid_cells() const;
  bool is_vessel() const { return !ports.empty(); }
  bool is_averaged_over_period() const { return averaged_steps == spec.inflow.period; }
  double viscosity() const { return (spec.tau - 0.5) / 3; }
  // A shear-thinning fluid's is higher at any finite rate of shear.
  double ViscosityAt(double shear_rate) const {
    return viscosity() * (spec.rheology ? Thickening(*spec.rheology, shear_rate) : 1);
  }
  double reynolds() const { return speed * length / viscosity(); }
  double mach() const { return speed * std::sqrt(3.0); }

  std::string name;
  LatticeSpec spec;
  Geometry geometry;
  std::shared_ptr<const CellSet> fluid;      // A vessel's, as in `geometry`.
  std::function<Flow(const Cell&)> initial;  // Empty for a fluid at rest.

  // The references of the Reynolds number, or 0.
  double speed = 0;
  double length = 0;
  double frontal_area = 0;  // Of an obstacle in a stream, or 0.
  double peak_speed = 0;    // A guess at that of the fastest cell, or 0.
  // How long to run unless the user says: this many steps, or to a steady state.
  double default_steps = 0;
  bool runs_until_steady = false;

  Units units;
  std::vector<Port> ports;
  std::vector<WallPoint> wall;
  WallSurface surface;
  std::vector<Vector3> probes;
  // What the outlets' pressures have in common, which the lattice is spared.
  double base_pressure = 0;
  // The steps at the end that a vessel's means cover, or 0 for the last instant.
  double averaged_steps = 0;
  std::string why_collision;
  // A vessel's, before it was smoothed so as not to ring.
  std::optional<Inflow> given_inflow;
  // What a vessel's speed alone allows. Older checkpoints have it in place of today's default.
  double tau_for_speed = 0;
  std::vector<std::string> warnings;
};

inline bool Varies(const Inflow& inflow) {
  return std::ranges::min(inflow.waveform) < std::ranges::max(inflow.waveform);
}

inline double PeakOf(const Inflow& inflow) {
  return std::max(std::ranges::max(inflow.waveform), -std::ranges::min(inflow.waveform));
}

// Reads the files that `settings` names. A lattice that is too large for this machine is refused
// before anything of its size is allocated.
absl::StatusOr<Case> MakeCase(Settings settings);

Description Describe(const Case& flow);

double MetresIn(const std::string& unit);

// Refuses a lattice that is too large for this machine. `source` is what to blame.
absl::Status CheckMemory(const LatticeSpec& spec, double fluid_cells, const std::string& source);

// Gives the lattice a size that `source` implies, unless it has another or the memory is too small.
absl::Status SetSize(const std::vector<int64_t>& size, const std::string& source, Case& flow);

// As it is given, or from a preset's speed in SI units. The case must have its reference length.
std::optional<double> ReynoldsOf(const Settings& settings, const Case& flow);

// Sets the reference speed and tau from two of the speed, the Reynolds number and tau. Those that
// are missing take the given values, in that order.
absl::Status SetViscosity(const Settings& settings, double default_speed, double default_re,
                          Case& flow);

// The steps over which an inflow should start in a duct of this length. Sound rings between an
// inlet and an outlet, and half a cosine that lasts one and a half of its periods does not excite
// it.
inline double QuietRamp(double length) { return 1.5 * 4 * length * std::sqrt(3.0); }

}  // namespace hetd::flow
