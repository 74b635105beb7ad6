// The lattice-Boltzmann model that the SDK and the executor share: the directions and weights of
// D2Q9 and D3Q19, and the parameters that a lattice may have.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"

namespace hetd::lbm {

// In two dimensions, the last component is 0.
using Cell = std::array<int64_t, 3>;
using Vector3 = std::array<double, 3>;

// Direction 0 is rest. The others come in pairs of opposites, those along the axes first.
inline constexpr Cell kD2Q9[] = {{0, 0}, {1, 0},   {-1, 0}, {0, 1}, {0, -1},
                                 {1, 1}, {-1, -1}, {1, -1}, {-1, 1}};
inline constexpr Cell kD3Q19[] = {{0, 0, 0},   {1, 0, 0},  {-1, 0, 0},  {0, 1, 0},   {0, -1, 0},
                                  {0, 0, 1},   {0, 0, -1}, {1, 1, 0},   {-1, -1, 0}, {1, 0, 1},
                                  {-1, 0, -1}, {0, 1, 1},  {0, -1, -1}, {1, -1, 0},  {-1, 1, 0},
                                  {1, 0, -1},  {-1, 0, 1}, {0, 1, -1},  {0, -1, 1}};

constexpr absl::Span<const Cell> DirectionsOf(int dimensions) {
  return dimensions == 2 ? absl::MakeConstSpan(kD2Q9) : absl::MakeConstSpan(kD3Q19);
}

// Of a direction that moves.
constexpr int OppositeOf(int direction) { return ((direction - 1) ^ 1) + 1; }

// Of a direction that moves: 1 over its weight, which each precision can then round for itself.
constexpr int InverseWeightOf(int dimensions, int direction) {
  return direction > 2 * dimensions ? 36 : dimensions == 2 ? 9 : 18;
}

constexpr double WeightOf(int dimensions, int direction) {
  if (direction == 0) return dimensions == 2 ? 4.0 / 9 : 1.0 / 3;
  return 1.0 / InverseWeightOf(dimensions, direction);
}

// TRT's Λ = (τ⁺ − ½)(τ⁻ − ½). This value puts a straight wall exactly halfway along its links.
inline constexpr double kMagicParameter = 3.0 / 16;

// `Lattice::BytesFor` makes the next two checks without a job. The executor makes them again.
inline absl::Status CheckSize(absl::Span<const int64_t> size) {
  const auto is_valid = [](int64_t extent) {
    return extent >= 1 && extent <= std::numeric_limits<int32_t>::max();
  };
  if (size.size() >= 2 && size.size() <= 3 && std::ranges::all_of(size, is_valid)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("a lattice has two or three extents from 1 to 2^31 - 1, unlike ",
                   absl::StrJoin(size, " x ")));
}

// The part of an inflow that has risen by `time`, if it takes `ramp` to rise from nothing.
inline double RisenPart(double time, double ramp) {
  return time < ramp ? (1 - std::cos(std::numbers::pi * time / ramp)) / 2 : 1;
}

inline absl::Status CheckPhysics(int dimensions, double tau, const Vector3& force,
                                 absl::Span<const double> waveform, double period) {
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!(tau > 0.5) || !is_finite(tau)) {
    return absl::InvalidArgumentError(
        absl::StrCat("tau is ", tau, ", and must be above 1/2 for a positive viscosity"));
  }
  if (!std::ranges::all_of(force, is_finite) || (dimensions == 2 && force[2] != 0)) {
    return absl::InvalidArgumentError("the force must be finite, and lie in the lattice's axes");
  }
  if (waveform.empty() || !std::ranges::all_of(waveform, is_finite)) {
    return absl::InvalidArgumentError(
        "the inflow's waveform needs at least one sample, all finite");
  }
  if (waveform.size() > 1 && !(period > 0)) {
    return absl::InvalidArgumentError("a waveform needs a period");
  }
  return absl::OkStatus();
}

}  // namespace hetd::lbm
