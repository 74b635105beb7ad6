// What a user can say about a flow, by options and in a TOML case file. docs/lattices.md explains
// each. Link hetd::flow.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "hetd/lattice.h"

namespace hetd::flow {

struct Side {
  std::optional<Surface> surface;  // None if it is periodic.
  // Whether the velocity is the mean of a parabola across each axis that is not periodic.
  bool is_parabolic = false;
};

// A centre of two coordinates makes a cylinder along z.
struct Ball {
  std::vector<double> centre;
  double radius = 0;
};

// What lies behind an outlet, in SI units. Its pressure is `pressure`, plus that of its resistance
// or its Windkessel.
struct OutletSettings {
  bool operator==(const OutletSettings&) const = default;

  std::optional<double> pressure, resistance;
  std::vector<double> windkessel;  // Rp, C and Rd.
};

// Adds an opening, or overrides the one that is found at its centre.
struct OpeningSettings {
  bool operator==(const OpeningSettings&) const = default;

  Vector3 centre = {};            // In the vessel's coordinates.
  std::optional<Vector3> normal;  // Into the fluid.
  std::string role;               // "inlet", "outlet", "wall", or empty.
  OutletSettings outlet;
};

// `units`, `viscosity` and `density` also serve a preset in SI units.
struct VesselSettings {
  bool operator==(const VesselSettings&) const = default;

  std::string path;   // An .stl surface with the fluid inside.
  std::string units;  // Of its coordinates and of `box`: "m", "cm", "mm" or "um".
  std::vector<double> box;
  std::optional<double> resolution;                     // Cells across its typical diameter.
  std::optional<double> viscosity, density, flow_rate;  // In SI units.
  std::optional<int64_t> inlet;                         // An opening's number, from 1.
  std::vector<OpeningSettings> openings;
  std::map<int64_t, OutletSettings> outlets;  // By an opening's number.
  std::string waveform;                       // A table of time and flow.
  std::string rheology;                       // "newtonian" or "carreau-yasuda".
  std::vector<double> carreau_yasuda;         // η₀, η∞, λ, a and n.
  std::optional<double> average;              // The seconds at the end that the means cover.
};

// The members are named after the options of `het lbm`, and messages call them by those. They are
// in lattice units, except for a vessel or with a `speed`.
struct Settings {
  std::string preset;  // Such as "cavity" or "cylinder"; or empty for a periodic box.
  std::vector<int64_t> size;
  std::string precision = "f64";
  std::string collision = "auto";
  std::optional<double> re, velocity, tau;  // Any two determine the third.
  std::vector<double> force;
  int64_t slabs = 0;
  std::optional<int64_t> steps;  // The step to stop at.
  std::optional<double> steady;  // A tolerance on the velocity's change, to stop sooner.

  std::string solid;  // A .npy or .png mask, or an .stl surface.
  std::optional<double> fit;
  std::vector<Ball> balls;
  std::array<std::optional<Side>, 6> sides;  // As in Geometry. One left out is the preset's.
  std::optional<Inflow> inflow;              // Its times are in seconds for a vessel.
  VesselSettings vessel;

  // A preset's reference speed and length, in SI units.
  std::optional<double> speed, length;
  std::optional<double> time;  // To stop at, in seconds.
  // In a vessel's or a body's own coordinates, and otherwise in the units of the results.
  std::vector<std::vector<double>> probes;
  std::string storage = "auto";  // Or "box", which has Lattice::populations(), or "fluid".

  std::string case_file;  // Set by ReadCaseFile, for messages.
  // These three are set by a Simulation that starts from a file. The first release lost thin walls
  // and oblique ends, kept a preset's speed at any Reynolds number, and always chose BGK. Its
  // checkpoints go on in that way.
  std::vector<int64_t> state_size;
  bool is_of_first_release = false;
  bool is_in_motion = false;  // So a vessel's inflow does not rise from nothing.
};

// Changes only what the file names. A refusal gives the line and the key.
absl::Status ReadCaseFile(const std::string& path, Settings& settings);

// Sets one key of a case file. The value is text as it would follow the option, such as "64,64";
// or for a table or an option that may be repeated, an inline value in TOML.
absl::Status Set(const std::string& key, const std::string& value, Settings& settings);

}  // namespace hetd::flow
