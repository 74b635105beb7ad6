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
// The peak of the mean speed over the viscosity, in lattice units.
constexpr double kMaxCellReynolds = 12;

double KinematicViscosity(const VesselSettings& vessel) {
  return vessel.viscosity.value_or(kBloodViscosity) / vessel.density.value_or(kBloodDensity);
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

}  // namespace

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
  flow.length = path.inlet.diameter;
  if (const std::optional<double> rate = settings.vessel.flow_rate) {
    if (settings.re) return absl::InvalidArgumentError("give either --flow-rate or --re");
    settings.re = 4 * *rate / (pi * flow.length * units.length * viscosity);
  }
  const double re = *(settings.re = settings.re.value_or(kUsualRe));

  // As fast as these allow: a low Mach number at the peak, a density that Poiseuille's pressure
  // drop changes by 1% across the box, and a tau of 1.
  Inflow& inflow = flow.spec.inflow = settings.inflow.value_or(Inflow());
  const auto [least, most] = std::ranges::minmax(inflow.waveform);
  const double peak = std::max({most, -least, 1.0});
  const auto run = static_cast<double>(std::ranges::max(flow.spec.size));
  const auto speed_for_drop = [&](double drop, double length) {
    return std::sqrt(drop * re * flow.length / (96 * length * peak));
  };
  double speed = std::min(
      {0.04 / peak, 0.08 / peak / path.narrowing, speed_for_drop(0.01, run), re / flow.length / 6});
  flow.tau_for_speed = 0.5 + 3 * speed * flow.length / re;

  // Then the drop along a winding vessel, and the rings of sound in a period, may ask for less.
  speed = std::min(speed, speed_for_drop(0.02, path.passage.length));
  const double ring = StepsPerAcousticPeriod(path.passage.acoustic_length);
  if (pulse) {
    const double seconds = inflow.period / (pulse->RingsNeeded() * ring);
    speed = std::min(speed, re / flow.length * viscosity * seconds / std::pow(units.length, 2));
  }
  HETD_RETURN_IF_ERROR(SetViscosity(settings, speed, re, flow));

  units.time = flow.viscosity() * units.length * units.length / viscosity;
  flow.geometry.surfaces[path.inlet.surface].flow_rate =
      flow.speed * pi / 4 * std::pow(flow.length, 2);
  inflow.period /= units.time;
  inflow.ramp = inflow.ramp > 0 ? inflow.ramp / units.time : QuietRamp(run);
  flow.given_inflow = inflow;
  if (pulse) FitPulse(settings, *pulse, ring, flow);
  if (flow.speed > speed_for_drop(kMaxError, path.passage.length)) {
    flow.warnings.emplace_back(
        "the density falls by more than 5% along the vessel, and the speed rises as much; leave "
        "out --tau and --velocity for a shorter step");
  }
  if (const double cell_re = peak * re / flow.length; cell_re > kMaxCellReynolds) {
    flow.warnings.push_back(absl::StrFormat(
        "tau is %.5g and the Reynolds number of a cell %.3g, so the run may go unstable; raise "
        "--resolution",
        flow.spec.tau, cell_re));
  }
  return absl::OkStatus();
}

}  // namespace hetd::flow
