#include "client/flow/setting_options.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/flow/presets.h"
#include "client/formats/decimal.h"

namespace hetd::flow {
namespace {

const std::vector<std::string> kCollisions = {"bgk", "trt"};
const std::vector<std::string> kUnitNames = {"m", "cm", "mm", "um"};

formats::Setter SetTau(std::optional<double>& tau) {
  return [&tau](const std::string& text) {
    if (formats::SetPositive(tau)(text).ok() && *tau > 0.5) return absl::OkStatus();
    return formats::Expected("a tau above 1/2, for a positive viscosity", text);
  };
}

// A number or a list as it would follow its option. It is empty if there is none.
std::string OptionText(const std::vector<double>& values) {
  return absl::StrJoin(values, ",",
                       [](std::string* out, double x) { *out += formats::FormatReal(x); });
}
std::string OptionText(std::optional<double> value) {
  return value ? formats::FormatReal(*value) : "";
}
std::string OptionText(std::optional<int64_t> value) { return value ? absl::StrCat(*value) : ""; }

absl::Status CheckTables(const Settings& settings) {
  const auto are_finite = [](const std::vector<double>& values) {
    return std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
  };
  for (const auto& [centre, radius] : settings.balls) {
    if (centre.size() >= 2 && are_finite(centre) && radius > 0 && std::isfinite(radius)) continue;
    return absl::InvalidArgumentError("an obstacle needs a centre and a radius");
  }
  if (!settings.inflow) return absl::OkStatus();
  const auto& [waveform, period, ramp] = *settings.inflow;
  if (waveform.empty() || !are_finite(waveform) || !are_finite({period, ramp}) || ramp < 0)
    return absl::InvalidArgumentError("an inflow needs finite samples, and a ramp from 0 up");
  if (waveform.size() > 1 && period <= 0)
    return absl::InvalidArgumentError("a waveform needs a period");
  return absl::OkStatus();
}

}  // namespace

std::vector<formats::Option> OptionsOf(Settings& settings) {
  using formats::SetChoice, formats::SetInteger, formats::SetIntegers, formats::SetOptionalInteger,
      formats::SetPositive, formats::SetReals;
  VesselSettings& vessel = settings.vessel;
  return {
      {"preset", "", "cavity, channel, cylinder or taylor-green (default: a periodic box)",
       SetChoice(settings.preset, PresetNames())},
      {"--size", "NX,NY[,NZ]", "The cells inside the walls", SetIntegers(settings.size, 2, 3, 1)},
      {"--re", "NUMBER", "The Reynolds number", SetPositive(settings.re)},
      {"--velocity", "SPEED", "The reference speed, in lattice units",
       SetPositive(settings.velocity)},
      {"--tau", "TIME", "The relaxation time, above 1/2", SetTau(settings.tau)},
      {"--force", "X,Y[,Z]", "A body force, in lattice units", SetReals(settings.force, 2, 3)},
      {"--collision", "NAME", "bgk (default) or trt", SetChoice(settings.collision, kCollisions)},
      {"--precision", "TYPE", "f64 (default) or f32",
       SetChoice(settings.precision, formats::kPrecisions)},
      {"--steps", "N", "The step to stop at (default: by the case)",
       SetOptionalInteger(settings.steps, 0)},
      {"--steady", "TOLERANCE", "Stop once the velocity changes by less, such as 1e-5",
       SetPositive(settings.steady)},
      {"--slabs", "N", "The parts to cut the lattice into (default: by the devices)",
       SetInteger(settings.slabs, 1)},
      {"--fit", "FRACTION", "Centre an STL solid, and scale it to this much of the box",
       SetPositive(settings.fit)},
      {"--units", "UNIT", "Of the vessel's coordinates: m, cm, mm or um (default: by its width)",
       SetChoice(vessel.units, kUnitNames)},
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

absl::Status CheckSettings(const Settings& settings) {
  using formats::CheckChoice;
  const VesselSettings& vessel = settings.vessel;
  HETD_RETURN_IF_ERROR(CheckChoice("preset", settings.preset, PresetNames()));
  HETD_RETURN_IF_ERROR(CheckChoice("--collision", settings.collision, kCollisions));
  HETD_RETURN_IF_ERROR(CheckChoice("--precision", settings.precision, formats::kPrecisions));
  HETD_RETURN_IF_ERROR(CheckChoice("--units", vessel.units, kUnitNames));
  HETD_RETURN_IF_ERROR(formats::CheckAtLeast("--slabs", settings.slabs, 0));

  // Numbers go through their options' own setters, so that each rule is stated once.
  const std::pair<const char*, std::string> numbers[] = {
      {"--size", absl::StrJoin(settings.size, ",")},
      {"--re", OptionText(settings.re)},
      {"--velocity", OptionText(settings.velocity)},
      {"--tau", OptionText(settings.tau)},
      {"--force", OptionText(settings.force)},
      {"--steps", OptionText(settings.steps)},
      {"--steady", OptionText(settings.steady)},
      {"--fit", OptionText(settings.fit)},
      {"--viscosity", OptionText(vessel.viscosity)},
      {"--density", OptionText(vessel.density)},
      {"--flow-rate", OptionText(vessel.flow_rate)},
      {"--resolution", OptionText(vessel.resolution)},
      {"--box", OptionText(vessel.box)},
      {"--inlet", OptionText(vessel.inlet)}};
  Settings unused;
  const std::vector<formats::Option> options = OptionsOf(unused);
  for (const auto& [name, text] : numbers) {
    if (text.empty()) continue;
    const auto option = std::ranges::find(options, name, &formats::Option::names);
    HETD_RETURN_IF_ERROR(WithContext(name, option->set(text)));
  }
  return CheckTables(settings);
}

}  // namespace hetd::flow
