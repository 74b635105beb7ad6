#include "client/flow/time_step.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"

namespace hetd::flow {
namespace {

using std::numbers::pi;

constexpr double kBloodViscosity = 3.5e-3, kBloodDensity = 1060, kUsualRe = 100;
constexpr double kMaxError = 0.05;
constexpr double kMaxKinematicViscosity = 2e-3;  // Twice glycerol's.
// η₀, η∞, λ, a and n, as HemeLB has them for blood.
constexpr double kThinningBlood[] = {0.16, kBloodViscosity, 8.2, 0.64, 0.2128};
// Far past any artery's, and so a mistake in a unit.
constexpr double kMaxReynolds = 1e6, kMaxDrivenReynolds = 5e4;

// In Pa s, at the highest shear rates.
double DynamicViscosity(const VesselSettings& vessel) {
  return vessel.carreau_yasuda.empty() ? vessel.viscosity.value_or(kBloodViscosity)
                                       : vessel.carreau_yasuda[1];
}

double KinematicViscosity(const VesselSettings& vessel) {
  return DynamicViscosity(vessel) / vessel.density.value_or(kBloodDensity);
}

// Its time is in seconds.
std::optional<CarreauYasuda> RheologyOf(const VesselSettings& vessel) {
  if (vessel.rheology != "carreau-yasuda" && vessel.carreau_yasuda.empty()) return std::nullopt;
  const double* const given =
      vessel.carreau_yasuda.empty() ? kThinningBlood : vessel.carreau_yasuda.data();
  return CarreauYasuda{given[0] / DynamicViscosity(vessel), given[2], given[3], given[4]};
}

// What the outlets and the rheology make of a flow, in SI units.
struct Estimate {
  double re;          // At the inlet.
  double thickening;  // At the inlet's wall.
  double resistance;  // The vessel's own.
  double narrowing;
  double surge;  // The most flow in any branch, over the inflow.
};

absl::StatusOr<Estimate> EstimateFlow(const Settings& settings, const FlowPath& path,
                                      double inlets_area, const Case& flow) {
  const VesselSettings& vessel = settings.vessel;
  if (vessel.flow_rate && settings.re)
    return absl::InvalidArgumentError("give either --flow-rate or --re");
  const double cell = flow.units.length, diameter = flow.length * cell,
               viscosity = KinematicViscosity(vessel);
  const double area = pi / 4 * diameter * diameter,
               share = pi / 4 * flow.length * flow.length / inlets_area;
  const auto re_of = [&](double rate) { return 4 * rate * share / (pi * diameter * viscosity); };
  const std::optional<CarreauYasuda> rheology = RheologyOf(vessel);
  Estimate estimate{.re = vessel.flow_rate ? re_of(*vessel.flow_rate)
                                           : settings.re.value_or(kUsualRe)};
  // Pressures drive a flow that depends on the viscosity, and so on itself.
  for (int i = 0; i < 20; ++i) {
    estimate.thickening =
        rheology ? Thickening(*rheology, 8 * estimate.re * viscosity / diameter / diameter) : 1;
    estimate.resistance = path.passage.resistance * estimate.thickening * DynamicViscosity(vessel) /
                          std::pow(cell, 3);
    const OutletFlows flows =
        EstimateFlows(path.outlets, estimate.resistance, area / path.narrowing, flow);
    if (path.outlets.are_driving()) estimate.re = re_of(flows.driven);
    estimate.narrowing = std::max(path.narrowing / share, flows.narrowing / share);
    estimate.surge = path.outlets.are_driving() ? 1 : 1 + re_of(flows.driven) / estimate.re;
  }
  const double peak = estimate.re * estimate.surge * PeakOf(flow.spec.inflow);
  if (path.outlets.are_driving() && peak > kMaxDrivenReynolds) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the pressures would drive a flow with a Reynolds number of %.3g. An outlet is at 0 Pa, "
        "unless it has a --pressure, a --resistance or a --windkessel",
        peak));
  }
  if (peak <= kMaxReynolds && estimate.re > 0) return estimate;
  return absl::InvalidArgumentError(absl::StrFormat(
      "the flow would have a Reynolds number of %.3g, which no vessel's lattice can follow. Flows "
      "are in m^3/s and pressures in Pa, and the inlet is taken to be %.3g mm wide",
      peak, 1e3 * diameter));
}

// Rounds the waveform and starts it gently, unless the step is too long for that to help.
void FitPulse(const Settings& settings, const Pulse& pulse, double ring, Case& flow) {
  constexpr double kRingsInRamp = 3.5;
  const bool is_step_given = settings.tau || settings.velocity;
  Inflow& inflow = flow.spec.inflow;
  const double rings = inflow.period / ring, error = pulse.Error(rings);
  if (error <= kMaxError || !is_step_given) {
    inflow.waveform = pulse.Rounded(rings);
    if (settings.inflow->ramp == 0) inflow.ramp = kRingsInRamp * ring;
  }
  if (error <= kMaxError) return;
  flow.warnings.push_back(absl::StrFormat(
      "sound crosses the vessel only %.3g times in a period, so the flow and the pressure may be "
      "off by %.0f%% or more; %s",
      4 * rings, 100 * std::min(error, 1.0),
      is_step_given ? "leave out --tau and --velocity for a shorter step"
                    : "the waveform has sharp corners, jumps or noise, which need smoothing or a "
                      "lower --tau"));
}

// D3Q19 lacks some moments of the fourth order. In a vessel that lies askew, their error stirs
// rolls which grow with the Reynolds number of a cell, and add to the friction.
void WarnOfRolls(double re, Case& flow) {
  constexpr double kMaxCellReynolds = 25;
  const double cell_re = re / flow.length;
  if (cell_re <= kMaxCellReynolds) return;
  flow.warnings.push_back(absl::StrFormat(
      "at Re %.4g these cells may overstate the pressure drop by a tenth, and by far more in a "
      "long "
      "straight vessel that lies askew; a --resolution %.2g times as high avoids that",
      re, cell_re / (0.8 * kMaxCellReynolds)));
}

}  // namespace

absl::Status CheckRheology(const VesselSettings& vessel) {
  if (!vessel.carreau_yasuda.empty() && (vessel.viscosity || vessel.rheology == "newtonian"))
    return absl::InvalidArgumentError(
        "--carreau-yasuda goes with no --viscosity and no --rheology newtonian");
  const std::optional<CarreauYasuda> fluid = RheologyOf(vessel);
  if (!fluid || (DynamicViscosity(vessel) > 0 && fluid->ratio >= 1 && fluid->time > 0 &&
                 fluid->a > 0 && fluid->n > 0 && fluid->n <= 1))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "a Carreau-Yasuda fluid needs ETA0 >= ETAINF > 0, LAMBDA > 0, A > 0 and 0 < N <= 1");
}

std::optional<Pulse> PulseOf(const Settings& settings, double diameter) {
  if (!settings.inflow || !Varies(*settings.inflow)) return std::nullopt;
  const double frequency = 2 * pi / settings.inflow->period;
  return Pulse(settings.inflow->waveform,
               diameter / 2 * std::sqrt(frequency / KinematicViscosity(settings.vessel)));
}

absl::Status SetTimeStep(Settings settings, const FlowPath& path, const std::optional<Pulse>& pulse,
                         Case& flow) {
  Units& units = flow.units;
  units.density = settings.vessel.density.value_or(kBloodDensity);
  const double viscosity = KinematicViscosity(settings.vessel);
  if (viscosity > kMaxKinematicViscosity) {
    flow.warnings.push_back(absl::StrFormat(
        "the viscosity over the density is %.3g times blood's; they are in Pa s and kg/m^3",
        viscosity / (kBloodViscosity / kBloodDensity)));
  }
  Inflow& inflow = flow.spec.inflow = settings.inflow.value_or(Inflow());
  flow.length = flow.ports[path.outlets.inlet].diameter;
  const auto area_of = [](const Port& port) { return pi / 4 * port.diameter * port.diameter; };
  double inlets_area = 0;
  for (const Port& port : flow.ports) inlets_area += port.is_inlet ? area_of(port) : 0;
  HETD_ASSIGN_OR_RETURN(const Estimate estimate, EstimateFlow(settings, path, inlets_area, flow));
  const double re = *(settings.re = estimate.re), viscous_re = re / estimate.thickening;

  // As fast as these allow: a low Mach number at the peak, a density that Poiseuille's pressure
  // drop changes by 1% across the box, and a tau of 1.
  const double peak = std::max(PeakOf(inflow), 1.0) * estimate.surge;
  const auto run = static_cast<double>(std::ranges::max(flow.spec.size));
  const auto speed_for_drop = [&](double drop, double length) {
    return std::sqrt(drop * viscous_re * flow.length / (96 * length * peak));
  };
  double speed = std::min({0.04 / peak, 0.08 / peak / estimate.narrowing, speed_for_drop(0.01, run),
                           viscous_re / flow.length / 6});
  flow.tau_for_speed = 0.5 + 3 * speed * flow.length / re;

  // Then the drop along a winding vessel, and the rings of sound in a period, may ask for less.
  speed = std::min(speed, speed_for_drop(0.02, path.passage.length));
  // A fluid that is much thicker than this at rest has too abrupt a curve for the collision.
  constexpr double kMaxViscosityAtRest = 1.25;
  if (const std::optional<CarreauYasuda> rheology = RheologyOf(settings.vessel))
    speed = std::min(speed, re / flow.length * kMaxViscosityAtRest / rheology->ratio);
  const double ring = StepsPerAcousticPeriod(path.passage.acoustic_length);
  if (pulse) {
    const double seconds = inflow.period / (pulse->RingsNeeded() * ring);
    speed = std::min(speed, re / flow.length * viscosity * seconds / std::pow(units.length, 2));
  }
  HETD_RETURN_IF_ERROR(SetViscosity(settings, speed, re, flow));

  units.time = flow.viscosity() * units.length * units.length / viscosity;
  flow.peak_speed = 2 * flow.speed * peak * estimate.narrowing;
  flow.spec.rheology = RheologyOf(settings.vessel);
  if (flow.spec.rheology) flow.spec.rheology->time /= units.time;
  // Several inlets have the same mean speed.
  for (const Port& port : flow.ports) {
    Surface& surface = flow.geometry.surfaces[port.surface];
    if (surface.kind == Surface::Kind::kInlet)
      surface.flow_rate = flow.speed * pi / 4 * std::pow(port.diameter, 2);
  }
  inflow.period /= units.time;
  inflow.ramp = inflow.ramp > 0 ? inflow.ramp / units.time : QuietRamp(run);
  flow.given_inflow = inflow;
  if (pulse) FitPulse(settings, *pulse, ring, flow);
  const bool is_ramp_given = settings.inflow && settings.inflow->ramp > 0;
  if (settings.is_in_motion && !is_ramp_given) inflow.ramp = 0;
  if (flow.speed > speed_for_drop(kMaxError, path.passage.length)) {
    flow.warnings.emplace_back(
        "the density falls by more than 5% along the vessel, and the speed rises as much; leave "
        "out --tau and --velocity for a shorter step");
  }
  WarnOfRolls(viscous_re, flow);
  SetOutlets(path.outlets, estimate.resistance, flow);
  flow.averaged_steps = settings.vessel.average
                            ? std::max(*settings.vessel.average / units.time, 2.0)
                        : Varies(inflow) ? inflow.period
                                         : 0;
  return absl::OkStatus();
}

}  // namespace hetd::flow
