// The tiles and scalars of a client's request, and what they must satisfy.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "kernels/lbm/lattice.h"
#include "scheduler/operation/kernel.h"

namespace hetd::lbm {

// All requests begin alike. Only "lbm_relative_steps" has the last tile.
enum TileAt : uint8_t { kPopulations, kWords, kLinks, kValues, kWaveform, kClock, kForm };
inline constexpr TileAt kFields = kLinks;
enum ScalarAt : uint8_t {
  kDirectionsAt,
  kWidthAt,
  kRowsAt,
  kSlabsAt,
  kForceAt,
  kForceYAt,
  kForceZAt,
  kStepsAt,
  kTauAt,
  kOddTauAt,
  kLinkCountAt,
  kPeriodAt,
  kRampAt
};

// What the tile kForm holds.
struct Form {
  // Whether the populations are whole between requests, since the client's own code uses them.
  int64_t is_whole;
  // How many requests in a row have been too short for the force to outweigh that rounding.
  int64_t short_requests;
};

// Each has its name, parameters and check. A relative request takes differences from rest, in f32.
scheduler::Kernel DeclareSteps(bool is_relative);
scheduler::Kernel DeclareFields(bool is_relative);

bool IsRelative(const scheduler::Call& call);
Shape ShapeOf(const scheduler::Call& call);
// With the rates only in a request for steps.
Fluid FluidOf(const scheduler::Call& call);

}  // namespace hetd::lbm
