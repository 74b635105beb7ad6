// Turns settings, with their masks and STL surfaces, into a lattice's cells and walls. It needs no
// daemon. Link hetd::flow.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/flow/settings.h"
#include "hetd/lattice.h"

namespace hetd::flow {

// What one lattice unit is worth: in SI units if `are_si`, and otherwise 1.
struct Units {
  double speed() const { return length / time; }
  double stress() const { return density * speed() * speed(); }
  double flow_rate() const { return length * length * speed(); }

  // In two dimensions it is for each unit of depth.
  double force(int dimensions) const { return stress() * length * (dimensions == 3 ? length : 1); }

  bool are_si = false;
  double length = 1;
  double time = 1;
  double density = 1;
  Vector3 corner = {};  // Where the lattice begins.
  std::string of_file;  // The name of the unit of an STL file's coordinates.
  bool are_guessed = false;
};

// An end of a vessel. Lengths are in metres.
struct VesselOpening {
  std::string side;  // Of the box, such as "x_low"; or "interior".
  bool is_inlet = false;
  Vector3 centre = {};
  double diameter = 0;  // Of a circle with its area.
  Vector3 normal = {};  // Into the fluid.
};

// What the settings have come to.
struct Description {
  bool is_vessel() const { return !openings.empty(); }

  std::string name;
  LatticeSpec spec;
  int64_t fluid_cells = 0;
  double memory_bytes = 0;
  // The reference speed in lattice units, and its Mach number. Both are 0 if there is none.
  double speed = 0;
  double mach = 0;
  std::optional<double> reynolds;  // If there is a reference length.
  Units units;
  std::vector<VesselOpening> openings;
  std::vector<std::string> warnings;
  std::string why_collision;     // If "auto" has chosen another than BGK.
  std::optional<double> period;  // Of a waveform, in the units of time.
};

// Lattice::Create takes `description.spec` and `geometry`, and Lattice::Initialise takes `initial`.
// The storage is a full box, unless the settings say otherwise: see BestStorage.
struct Voxelised {
  Description description;
  Geometry geometry;
  std::function<Flow(const Cell&)> initial;  // Empty for a fluid at rest.
};

// A lattice that is too large for this machine is refused before anything of its size is allocated.
absl::StatusOr<Voxelised> Voxelise(const Settings& settings);

}  // namespace hetd::flow
