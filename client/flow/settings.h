// What a user has said about a flow, by flags and in a case file. docs/lattices.md explains each.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hetd/lattice.h"

namespace hetd::flow {

inline constexpr const char* kSideNames[] = {"x_low",  "x_high", "y_low",
                                             "y_high", "z_low",  "z_high"};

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

  std::string path;
  std::string units;
  std::vector<double> box;
  std::optional<double> resolution, viscosity, density, flow_rate;
  std::optional<int64_t> inlet;
};

struct Settings {
  std::string preset;
  std::vector<int64_t> size;
  std::vector<int64_t> state_size;  // Of the state to start from, if there is one.
  std::string precision = "f64";
  std::string collision = "bgk";
  std::optional<double> re, velocity, tau;
  std::vector<double> force;
  int64_t slabs = 0;
  std::optional<int64_t> steps;
  std::optional<double> steady;

  std::string solid;
  std::optional<double> fit;
  std::vector<Ball> balls;
  // For that release's checkpoints. It lost thin walls, and kept a preset's speed at any Re.
  bool is_of_first_release = false;
  std::array<std::optional<Side>, 6> sides;
  std::optional<Inflow> inflow;  // Its times are in seconds for a vessel.
  VesselSettings vessel;
};

}  // namespace hetd::flow
