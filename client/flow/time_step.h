// A vessel's time step, and with it all that turns SI units into the lattice's.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "client/flow/case.h"
#include "client/flow/outlets.h"
#include "client/flow/passage.h"
#include "client/flow/pulse.h"

namespace hetd::flow {

// Refuses constants of a rheology that do not go together.
absl::Status CheckRheology(const VesselSettings& vessel);

// None unless the inflow varies. `diameter` is the vessel's typical one, in metres.
std::optional<Pulse> PulseOf(const Settings& settings, double diameter);

// The way from the inlet to the outlets.
struct FlowPath {
  Outlets outlets;
  double narrowing;  // The inlet's area over the least one downstream.
  Passage passage;
};

// Sets tau, the units of time and density, the fluid, the inflow and the outlets. The reference of
// the Reynolds number is the mean speed through the inlet, and the inlet's diameter.
absl::Status SetTimeStep(Settings settings, const FlowPath& path, const std::optional<Pulse>& pulse,
                         Case& flow);

}  // namespace hetd::flow
