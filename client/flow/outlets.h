// Which of a vessel's openings are inlets, and what lies behind the others.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/flow/case.h"
#include "client/flow/opening.h"
#include "client/flow/passage.h"

namespace hetd::flow {

// In SI units.
struct Outlets {
  // Whether the inlet has a pressure in place of a flow.
  bool are_driving() const { return by_opening[inlet].pressure.has_value(); }

  std::vector<OutletSettings> by_opening;
  int64_t inlet = 0;  // The largest, if there are several.
};

// Marks the inlets among `openings`.
absl::StatusOr<Outlets> AssignRoles(const Settings& settings, std::vector<Opening>& openings);

// Rough figures for choosing the time step, in SI units.
struct OutletFlows {
  double driven = 0;     // What the differences in pressure drive.
  double narrowing = 0;  // The most that a resistance makes an outlet faster than the inlet.
};
// `resistance` is the vessel's own, and `throat` its least cross-section.
OutletFlows EstimateFlows(const Outlets& outlets, double resistance, double throat,
                          const Case& flow);

// For a case that has its units and its inflow. A Windkessel starts at the pressure from which it
// is periodic once the inflow has risen. Without a waveform it is just its two resistances.
void SetOutlets(const Outlets& outlets, double resistance, Case& flow);

}  // namespace hetd::flow
