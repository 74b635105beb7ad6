// The tiles and scalars of a client's request, and what they must satisfy.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "kernels/lbm/lattice.h"
#include "scheduler/kernel.h"

namespace hetd::lbm {

// Both requests begin alike.
enum TileAt : uint8_t { kPopulations, kWords, kLinks, kValues, kWaveform, kClock };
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

// Each has its name, parameters and check.
scheduler::Kernel DeclareSteps();
scheduler::Kernel DeclareFields();

Shape ShapeOf(const scheduler::Call& call);
// With the rates only for "lbm_steps".
Fluid FluidOf(const scheduler::Call& call);

}  // namespace hetd::lbm
