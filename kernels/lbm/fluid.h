// The table from which a collision takes its rates, on every device.
//
// With rates that vary from cell to cell, a collision knows only N, the sum of the squares of the
// cell's deviator. That is γ²τ²/4.5 at the shear rate γ.
//
// A shear-thinning fluid's τ depends on γ, and so on itself. That equation is solved here, once:
// the table has √(τ − ½) as a Chebyshev series in (r − scale) / (r + scale), where r is N^⅛.
//
// The cumulant collision adds Smagorinsky's viscosity νₛ = C²γ, as √(ν² + νₛ²) (Meyers and Sagaut,
// 2006). Unlike a plain sum, that leaves a flow that the cells resolve almost as it is.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "base/lattice_arrays.h"

namespace hetd::lbm {

enum class Collision : uint8_t { kBgk, kTrt, kCumulant };

inline constexpr int kCurveTerms = 20;

enum FluidValue : int32_t {
  // Of the parts of a pair that are even and odd in cₖ, if they are the same in every cell.
  kEvenRate,
  kOddRate,
  kForce,
  kForceY,
  kForceZ,
  kViscousTime,  // τ − ½
  kMagic,        // TRT's Λ, or 0.
  kSubgrid,      // (3 νₛ)² / N for the cumulant collision, or 0.
  kCurveScale,   // Or 0 for a Newtonian fluid.
  kCurve,
};
inline constexpr int kFluidValues = kCurve + kCurveTerms;

struct Fluid {
  bool has_local_rates() const { return collision == Collision::kCumulant || rheology; }
  // Refuses a rheology that makes no sense, or that the series cannot follow.
  absl::StatusOr<std::array<double, kFluidValues>> Table() const;

  double tau = 1;  // At the highest shear rates.
  Collision collision = Collision::kBgk;
  Vector3 force = {};
  std::optional<RheologyRecord> rheology;
};

}  // namespace hetd::lbm
