// A flow that is ready to run: its lattice, its geometry, and how its numbers are to be read.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/flow/cells.h"
#include "client/flow/wall_shear.h"
#include "hetd/flow/voxelise.h"
#include "hetd/lattice.h"

namespace hetd::flow {

// Where a vessel meets a face of the box, in lattice units.
struct Port {
  int side;
  int surface;
  Vector3 centre;
  double diameter;  // Of a circle with its area.
};

struct Case {
  // What solid cells are made of.
  static constexpr int kObstacle = 0;

  Mask mask() const { return {{spec.extent()}, geometry.solid, geometry.cuts}; }
  bool is_vessel() const { return !ports.empty(); }
  double viscosity() const { return (spec.tau - 0.5) / 3; }
  double reynolds() const { return speed * length / viscosity(); }
  double mach() const { return speed * std::sqrt(3.0); }

  std::string name;
  LatticeSpec spec;
  Geometry geometry;
  std::function<Flow(const Cell&)> initial;  // Empty for a fluid at rest.

  // The references of the Reynolds number, or 0.
  double speed = 0;
  double length = 0;
  double frontal_area = 0;  // Of an obstacle in a stream, or 0.
  // How long to run unless the user says: this many steps, or to a steady state.
  double default_steps = 0;
  bool runs_until_steady = false;

  Units units;
  std::vector<Port> ports;
  std::vector<WallPoint> wall;
  // A vessel's, before it was smoothed so as not to ring.
  std::optional<Inflow> given_inflow;
  // What a vessel's speed alone allows. Older checkpoints have it in place of today's default.
  double tau_for_speed = 0;
  std::vector<std::string> warnings;
};

inline bool Varies(const Inflow& inflow) {
  return std::ranges::min(inflow.waveform) < std::ranges::max(inflow.waveform);
}

// Reads the files that `settings` names. A lattice that is too large for this machine is refused
// before anything of its size is allocated.
absl::StatusOr<Case> MakeCase(const Settings& settings);

Description Describe(const Case& flow);

// Gives the lattice a size that `source` implies, unless it has another or the memory is too small.
absl::Status SetSize(const std::vector<int64_t>& size, const std::string& source, Case& flow);

// Sets the reference speed and tau from two of the speed, the Reynolds number and tau. Those that
// are missing take the given values, in that order.
absl::Status SetViscosity(const Settings& settings, double default_speed, double default_re,
                          Case& flow);

// The steps over which an inflow should start in a duct of this length. Sound rings between an
// inlet and an outlet, and half a cosine that lasts one and a half of its periods does not excite
// it.
inline double QuietRamp(double length) { return 1.5 * 4 * length * std::sqrt(3.0); }

}  // namespace hetd::flow
