// What a user can say about a flow, by options and in a TOML case file. docs/lattices.md explains
// each. Link hetd::flow.
#pragma once

#include <array>
#include <cstdint>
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

struct VesselSettings {
  bool operator==(const VesselSettings&) const = default;

  std::string path;   // An .stl surface with the fluid inside.
  std::string units;  // Of its coordinates and of `box`: "m", "cm", "mm" or "um".
  std::vector<double> box;
  std::optional<double> resolution;                     // Cells across its typical diameter.
  std::optional<double> viscosity, density, flow_rate;  // In SI units.
  std::optional<int64_t> inlet;                         // An opening's number, from 1.
};

// The members are named after the options of `het lbm`, and messages call them by those. All but a
// vessel's are in lattice units.
struct Settings {
  std::string preset;  // "cavity", "channel", "cylinder" or "taylor-green"; or a periodic box.
  std::vector<int64_t> size;
  std::string precision = "f64";
  std::string collision = "bgk";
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

  std::string case_file;  // Set by ReadCaseFile, for messages.
  // These two are set by a Simulation that starts from a file. The first release lost thin walls
  // and kept a preset's speed at any Reynolds number, and its checkpoints go on in that way.
  std::vector<int64_t> state_size;
  bool is_of_first_release = false;
};

// Changes only what the file names. A refusal gives the line and the key.
absl::Status ReadCaseFile(const std::string& path, Settings& settings);

// Sets one key of a case file. The value is text as it would follow the option, such as "64,64";
// or for `sides`, `inflow` and `obstacle`, an inline value in TOML.
absl::Status Set(const std::string& key, const std::string& value, Settings& settings);

}  // namespace hetd::flow
