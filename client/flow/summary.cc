#include "client/flow/summary.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"

namespace hetd::flow {
namespace {

void AddSteadiness(const Case& flow, double tolerance, std::optional<double> change,
                   Result& result) {
  result.steadiness = {change.value_or(NAN) < tolerance, change, SteadyInterval(flow)};
  if (result.steadiness->is_steady) return;
  result.warnings.push_back("the flow is not steady: " +
                            (change ? absl::StrFormat("the velocity changes by %.2g in %d steps",
                                                      *change, result.steadiness->interval)
                                    : "it has run too few steps to tell"));
}

// A high Mach number is not mentioned twice.
void AddFieldWarnings(const Case& flow, Result& result) {
  const auto is_of_mach = [](const std::string& text) { return absl::StrContains(text, "Mach"); };
  const bool is_said = std::ranges::any_of(flow.warnings, is_of_mach);
  for (const std::string& warning : result.field.Warnings()) {
    if (!is_said || !is_of_mach(warning)) result.warnings.push_back(warning);
  }
}

ObstacleLoad LoadOnObstacle(const Case& flow, const Measurements& measured) {
  ObstacleLoad load{.force = measured.loads[Case::kObstacle].force};
  if (flow.frontal_area == 0) return load;
  const double dynamic = flow.speed * flow.speed * flow.frontal_area / 2;
  load.drag = load.force[0] / dynamic;
  load.lift = load.force[1] / dynamic;
  if (const std::optional<Shedding> shedding = FindShedding(measured.history.forces)) {
    load.shedding = {flow.length / flow.speed / shedding->period, shedding->peak_drag / dynamic,
                     shedding->peak_lift / dynamic};
  }
  return load;
}

}  // namespace

Result Summarise(const Simulation::Start& start, const Measurements& measured) {
  const Case& flow = start.flow;
  Result result = {.description = start.description,
                   .steps = measured.history.step,
                   .mlups = measured.mlups,
                   .field = measured.field,
                   .peak_mach = measured.field.PeakMach(),
                   .work = measured.work};
  if (start.is_resumed) result.resumed_at_step = start.history.step;
  if (start.stop.steady) AddSteadiness(flow, *start.stop.steady, measured.change, result);
  AddFieldWarnings(flow, result);
  if (flow.is_vessel()) {
    result.vessel = {Varies(flow.spec.inflow), measured.reading.inflows, measured.reading.shear};
  } else if (flow.geometry.surfaces[Case::kObstacle].is_measured) {
    result.obstacle = LoadOnObstacle(flow, measured);
  }
  if (measured.period_covered < 1) {
    result.warnings.push_back(absl::StrFormat(
        "the mean flows and wall shear stress cover only %.0f%% of a period; take more --steps",
        std::floor(100 * measured.period_covered)));
  }
  return result;
}

}  // namespace hetd::flow
