#include "client/cli/flow_options.h"

#include "client/flow/presets.h"

namespace hetd::cli {
namespace {

Setter SetTau(std::optional<double>& tau) {
  return [&tau](const std::string& text) {
    if (SetPositive(tau)(text).ok() && *tau > 0.5) return absl::OkStatus();
    return Expected("a tau above 1/2, for a positive viscosity", text);
  };
}

}  // namespace

std::vector<Option> FlowOptions(flow::Settings& settings) {
  flow::VesselSettings& vessel = settings.vessel;
  return {
      {"preset", "", "cavity, channel, cylinder or taylor-green (default: a periodic box)",
       SetChoice(settings.preset, flow::PresetNames())},
      {"--size", "NX,NY[,NZ]", "The cells inside the walls", SetIntegers(settings.size, 2, 3, 1)},
      {"--re", "NUMBER", "The Reynolds number", SetPositive(settings.re)},
      {"--velocity", "SPEED", "The reference speed, in lattice units",
       SetPositive(settings.velocity)},
      {"--tau", "TIME", "The relaxation time, above 1/2", SetTau(settings.tau)},
      {"--force", "X,Y[,Z]", "A body force, in lattice units", SetReals(settings.force, 2, 3)},
      {"--collision", "NAME", "bgk (default) or trt",
       SetChoice(settings.collision, {"bgk", "trt"})},
      {"--precision", "TYPE", "f64 (default) or f32",
       SetChoice(settings.precision, {"f32", "f64"})},
      {"--steps", "N", "The step to stop at (default: by the case)",
       SetOptionalInteger(settings.steps, 0)},
      {"--steady", "TOLERANCE", "Stop once the velocity changes by less, such as 1e-5",
       SetPositive(settings.steady)},
      {"--slabs", "N", "The parts to cut the lattice into (default: by the devices)",
       SetInteger(settings.slabs, 1)},
      {"--fit", "FRACTION", "Centre an STL solid, and scale it to this much of the box",
       SetPositive(settings.fit)},
      {"--units", "UNIT", "Of the vessel's coordinates: m, cm, mm or um (default: by its width)",
       SetChoice(vessel.units, {"m", "cm", "mm", "um"})},
      {"--viscosity", "PA_S", "In the vessel, dynamic, in Pa s (default: 0.0035)",
       SetPositive(vessel.viscosity)},
      {"--density", "KG_M3", "In the vessel, in kg/m^3 (default: 1060)",
       SetPositive(vessel.density)},
      {"--flow-rate", "M3_S", "Into the vessel, in m^3/s (default: by --re, or Re 100)",
       SetPositive(vessel.flow_rate)},
      {"--resolution", "CELLS",
       "Across the vessel's typical diameter (default: 24, or more for a fast pulse)",
       SetPositive(vessel.resolution)},
      {"--box", "X0,Y0,Z0,X1,Y1,Z1", "Cut the vessel to this box, in its coordinates",
       SetReals(vessel.box, 6, 6)},
      {"--inlet", "N", "The opening that the flow enters by (default: the largest)",
       SetOptionalInteger(vessel.inlet, 1)},
  };
}

}  // namespace hetd::cli
