#include "client/flow/setting_options.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/flow/cells.h"
#include "client/flow/presets.h"
#include "client/formats/decimal.h"

namespace hetd::flow {
namespace {

const std::vector<std::string> kCollisions = {"auto", "bgk", "trt", "cumulant"};
const std::vector<std::string> kRheologies = {"newtonian", "carreau-yasuda"};
const std::vector<std::string> kStorages = {"auto", "box", "fluid"};
const std::vector<std::string> kUnitNames = {"m", "cm", "mm", "um"};

formats::Setter SetTau(std::optional<double>& tau) {
  return [&tau](const std::string& text) {
    if (formats::SetPositive(tau)(text).ok() && *tau > 0.5) return absl::OkStatus();
    return formats::Expected("a tau above 1/2, for a positive viscosity", text);
  };
}

// For N=VALUE. `setter` gives the one for the value, of opening N's outlet. It takes each N once,
// and replaces what the settings had before, as from a case file.
formats::Setter SetOfOutlet(VesselSettings& vessel, formats::Setter (*setter)(OutletSettings&)) {
  return [&vessel, setter, seen = std::set<int64_t>()](const std::string& text) mutable {
    const size_t equals = text.find('=');
    const std::optional<int64_t> number =
        formats::ParseInteger(absl::StripAsciiWhitespace(text.substr(0, equals)));
    if (equals == std::string::npos || !number || *number < 1)
      return formats::Expected("an opening's number from 1, an = and a value", text);
    if (!seen.insert(*number).second)
      return absl::InvalidArgumentError(absl::StrCat("opening ", *number, " is given twice"));
    return setter(vessel.outlets[*number])(text.substr(equals + 1));
  };
}

formats::Setter AddProbe(std::vector<std::vector<double>>& probes) {
  return [&probes](const std::string& text) {
    return formats::SetReals(probes.emplace_back(), 2, 3)(text);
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

absl::Status CheckOutlet(const OutletSettings& outlet) {
  OutletSettings unused;
  if (outlet.pressure) HETD_RETURN_IF_ERROR(SetPressure(unused)(OptionText(outlet.pressure)));
  if (outlet.resistance) HETD_RETURN_IF_ERROR(SetResistance(unused)(OptionText(outlet.resistance)));
  if (outlet.windkessel.empty()) return absl::OkStatus();
  if (outlet.resistance)
    return absl::InvalidArgumentError("give either a resistance or a Windkessel");
  return SetWindkessel(unused)(OptionText(outlet.windkessel));
}

absl::Status CheckTables(const Settings& settings) {
  const auto are_finite = [](const std::vector<double>& values) {
    return std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
  };
  for (const auto& [centre, radius] : settings.balls) {
    if (centre.size() >= 2 && are_finite(centre) && radius > 0 && std::isfinite(radius)) continue;
    return absl::InvalidArgumentError("an obstacle needs a centre and a radius");
  }
  for (const std::vector<double>& probe : settings.probes) {
    if (probe.size() < 2 || probe.size() > 3 || !are_finite(probe))
      return absl::InvalidArgumentError("--probe: expected two or three finite coordinates");
  }
  for (const auto& [number, outlet] : settings.vessel.outlets)
    HETD_RETURN_IF_ERROR(WithContext(absl::StrCat("opening ", number), CheckOutlet(outlet)));
  for (const auto& [centre, normal, role, outlet] : settings.vessel.openings) {
    HETD_RETURN_IF_ERROR(formats::CheckChoice("an opening's role", role, kOpeningRoles));
    HETD_RETURN_IF_ERROR(WithContext("an opening", CheckOutlet(outlet)));
    if (!std::isfinite(Length(centre)) || (normal && !std::isnormal(Length(*normal))))
      return absl::InvalidArgumentError(
          "an opening needs a finite centre, and a normal that is not 0");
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

formats::Setter SetPressure(OutletSettings& outlet) {
  return [&outlet](const std::string& text) -> absl::Status {
    std::vector<double> value;
    HETD_RETURN_IF_ERROR(formats::SetReals(value, 1, 1)(text));
    outlet.pressure = value[0];
    return absl::OkStatus();
  };
}

formats::Setter SetResistance(OutletSettings& outlet) {
  return [&outlet](const std::string& text) {
    std::vector<double> value;
    if (!formats::SetReals(value, 1, 1)(text).ok() || value[0] < 0)
      return formats::Expected("a resistance from 0 up", text);
    outlet.resistance = value[0];
    return absl::OkStatus();
  };
}

formats::Setter SetWindkessel(OutletSettings& outlet) {
  return [&values = outlet.windkessel](const std::string& text) {
    if (formats::SetReals(values, 3, 3)(text).ok() && std::ranges::min(values) >= 0)
      return absl::OkStatus();
    return formats::Expected("RP,C,RD: three numbers from 0 up", text);
  };
}

std::vector<formats::Option> OptionsOf(Settings& settings) {
  using formats::SetChoice, formats::SetInteger, formats::SetIntegers, formats::SetOptionalInteger,
      formats::SetPositive, formats::SetReals;
  constexpr auto kRepeated = formats::Option::Count::kRepeated;
  VesselSettings& vessel = settings.vessel;
  return {
      {"preset", "",
       "cavity, channel, cylinder, tunnel, taylor-green or taylor-green-3d (default: a periodic "
       "box)",
       SetChoice(settings.preset, PresetNames())},
      {"--size", "NX,NY[,NZ]", "The cells inside the walls", SetIntegers(settings.size, 2, 3, 1)},
      {"--re", "NUMBER", "The Reynolds number", SetPositive(settings.re)},
      {"--velocity", "SPEED", "The reference speed, in lattice units",
       SetPositive(settings.velocity)},
      {"--tau", "TIME", "The relaxation time, above 1/2", SetTau(settings.tau)},
      {"--force", "X,Y[,Z]", "A body force, in lattice units", SetReals(settings.force, 2, 3)},
      {"--collision", "NAME", "auto (default), bgk, trt or cumulant",
       SetChoice(settings.collision, kCollisions)},
      {"--precision", "TYPE", "f64 (default) or f32",
       SetChoice(settings.precision, formats::kPrecisions)},
      {"--steps", "N", "The step to stop at (default: by the case)",
       SetOptionalInteger(settings.steps, 0)},
      {"--time", "SECONDS", "The time to stop at, for a flow in SI units",
       SetPositive(settings.time)},
      {"--steady", "TOLERANCE", "Stop once the velocity changes by less, such as 1e-5",
       SetPositive(settings.steady)},
      {"--slabs", "N", "The parts to cut the lattice into (default: by the devices)",
       SetInteger(settings.slabs, 1)},
      {"--storage", "NAME", "auto (default), box for all cells, or fluid for those alone",
       SetChoice(settings.storage, kStorages)},
      {"--probe", "X,Y[,Z]", "Report the flow at this point; may be repeated",
       AddProbe(settings.probes), kRepeated},
      {"--speed", "M_S", "A preset's reference speed in m/s, which puts it in SI units",
       SetPositive(settings.speed)},
      {"--length", "METRES", "A preset's reference length, with --speed",
       SetPositive(settings.length)},
      {"--fit", "FRACTION", "Centre an STL solid, and scale it to this much of the box",
       SetPositive(settings.fit)},
      {"--units", "UNIT", "Of an STL's coordinates: m, cm, mm or um (default: by a vessel's width)",
       SetChoice(vessel.units, kUnitNames)},
      {"--viscosity", "PA_S", "Dynamic, in Pa s (default in a vessel: 0.0035)",
       SetPositive(vessel.viscosity)},
      {"--density", "KG_M3", "In kg/m^3 (default in a vessel: 1060)", SetPositive(vessel.density)},
      {"--flow-rate", "M3_S", "Into the vessel, in m^3/s (default: by --re, or Re 100)",
       SetPositive(vessel.flow_rate)},
      {"--resolution", "CELLS",
       "Across the vessel's typical diameter (default: 24, or more for a fast pulse)",
       SetPositive(vessel.resolution)},
      {"--box", "X0,Y0,Z0,X1,Y1,Z1", "Cut the vessel to this box, in its coordinates",
       SetReals(vessel.box, 6, 6)},
      {"--inlet", "N", "The opening that the flow enters by (default: the largest)",
       SetOptionalInteger(vessel.inlet, 1)},
      {"--pressure", "N=PA", "Opening N's pressure (default: 0); may be repeated",
       SetOfOutlet(vessel, SetPressure), kRepeated},
      {"--resistance", "N=R", "A resistance behind opening N, in Pa s/m^3; may be repeated",
       SetOfOutlet(vessel, SetResistance), kRepeated},
      {"--windkessel", "N=RP,C,RD", "A Windkessel behind opening N, in SI units; may be repeated",
       SetOfOutlet(vessel, SetWindkessel), kRepeated},
      {"--rheology", "NAME", "newtonian (default) or carreau-yasuda",
       SetChoice(vessel.rheology, kRheologies)},
      {"--carreau-yasuda", "ETA0,ETAINF,LAMBDA,A,N", "That model's constants (default: blood's)",
       SetReals(vessel.carreau_yasuda, 5, 5)},
      {"--average", "SECONDS", "The time that a vessel's means cover (default: a period)",
       SetPositive(vessel.average)},
  };
}

absl::Status CheckSettings(const Settings& settings) {
  using formats::CheckChoice;
  const VesselSettings& vessel = settings.vessel;
  HETD_RETURN_IF_ERROR(CheckChoice("preset", settings.preset, PresetNames()));
  HETD_RETURN_IF_ERROR(CheckChoice("--collision", settings.collision, kCollisions));
  HETD_RETURN_IF_ERROR(CheckChoice("--precision", settings.precision, formats::kPrecisions));
  HETD_RETURN_IF_ERROR(CheckChoice("--units", vessel.units, kUnitNames));
  HETD_RETURN_IF_ERROR(CheckChoice("--rheology", vessel.rheology, kRheologies));
  HETD_RETURN_IF_ERROR(CheckChoice("--storage", settings.storage, kStorages));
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
      {"--time", OptionText(settings.time)},
      {"--speed", OptionText(settings.speed)},
      {"--length", OptionText(settings.length)},
      {"--carreau-yasuda", OptionText(vessel.carreau_yasuda)},
      {"--average", OptionText(vessel.average)},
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
