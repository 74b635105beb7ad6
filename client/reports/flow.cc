// The reports of a flow: before it runs, and afterwards.

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/byte_count.h"
#include "client/reports/computations.h"

namespace hetd::reports {
namespace {

using flow::Description;

const char* RoleOf(const flow::VesselOpening& opening) {
  return opening.is_inlet ? "inlet" : "outlet";
}

std::vector<double> Components(const Vector3& vector, int dimensions) {
  return {vector.begin(), vector.begin() + dimensions};
}

void AddCase(const Description& flow, JsonObject& json) {
  json.SetList("size", flow.spec.size);
  json.SetInteger("fluid_cells", flow.fluid_cells);
  json.SetReal("memory_bytes", flow.memory_bytes);
  json.SetReal("tau", flow.spec.tau);
  if (flow.speed > 0) json.SetReal("velocity", flow.speed);
  if (flow.speed > 0) json.SetReal("mach", flow.mach);
  if (flow.reynolds) json.SetReal("reynolds", *flow.reynolds);
}

// `inflows` is empty before the run.
void AddOpenings(const Description& flow, const std::vector<double>& inflows, JsonObject& json) {
  std::vector<JsonObject> openings(flow.openings.size());
  for (size_t i = 0; i < openings.size(); ++i) {
    openings[i].SetText("side", flow.openings[i].side);
    openings[i].SetText("role", RoleOf(flow.openings[i]));
    openings[i].SetList("centre", Components(flow.openings[i].centre, 3));
    openings[i].SetReal("diameter", flow.openings[i].diameter);
    if (!inflows.empty()) openings[i].SetReal("inflow", inflows[i]);
  }
  json.SetList("openings", openings);
  json.SetText("units", flow.units.of_file);
  json.SetBool("units_guessed", flow.units.are_guessed);
  json.SetReal("cell_size", flow.units.length);
  json.SetReal("time_step", flow.units.time);
}

void AddSteadiness(const flow::Steadiness& steadiness, Report& report) {
  report.json.SetBool("steady", steadiness.is_steady);
  report.json.SetReal("change", steadiness.change.value_or(NAN));
  if (!steadiness.is_steady) return;
  report.AddLine("steady", absl::StrFormat("the velocity changes by %.2g in %d steps",
                                           *steadiness.change, steadiness.interval));
}

void AddObstacle(const flow::ObstacleLoad& load, int dimensions, Report& report) {
  const std::vector<double> force = Components(load.force, dimensions);
  report.json.SetList("force", force);
  report.AddLine("force", absl::StrCat("(", absl::StrJoin(force, ", "), ") on the obstacle"));
  if (!load.drag) return;
  report.json.SetReal("drag", *load.drag);
  report.json.SetReal("lift", *load.lift);
  report.AddLine("drag",
                 absl::StrFormat("coefficient %.4g, and of lift %.4g", *load.drag, *load.lift));
  if (!load.shedding) return;
  const auto [strouhal, peak_drag, peak_lift] = *load.shedding;
  report.json.SetReal("strouhal", strouhal);
  report.json.SetReal("peak_drag", peak_drag);
  report.json.SetReal("peak_lift", peak_lift);
  report.AddLine("shedding", absl::StrFormat("Strouhal number %.4g, peak drag %.4g, peak lift %.4g",
                                             strouhal, peak_drag, peak_lift));
}

void AddVessel(const Description& flow, const flow::VesselFlow& vessel, Report& report) {
  const char* const when = vessel.is_mean ? ", over the last period" : "";
  AddOpenings(flow, vessel.inflows, report.json);
  for (int number = 0; const double inflow : vessel.inflows) {
    report.AddLine(
        absl::StrCat("opening ", ++number),
        absl::StrFormat("%.4g m^3/s %s%s", std::abs(inflow), inflow < 0 ? "out" : "in", when));
  }
  const double stress = vessel.mean_wall_shear_stress;
  report.json.SetReal("mean_wall_shear_stress", stress);
  report.AddLine("shear", absl::StrFormat("%.4g Pa on the wall, on average%s", stress, when));
}

}  // namespace

Report OfCase(const Description& flow) {
  const LatticeSpec& spec = flow.spec;
  Report report{.early_warnings = flow.warnings};
  AddCase(flow, report.json);
  report.AddLine("case", absl::StrFormat("%s: %s cells, %d of them fluid", flow.name,
                                         absl::StrJoin(spec.size, " x "), flow.fluid_cells));
  report.AddLine("lattice",
                 absl::StrFormat("%s, %s, %s, in %s", spec.dimensions() == 2 ? "D2Q9" : "D3Q19",
                                 spec.collision == Collision::kBgk ? "BGK" : "TRT",
                                 NameOf(spec.type), ByteCount(flow.memory_bytes)));
  std::string numbers = absl::StrFormat("tau %.5g", spec.tau);
  if (flow.speed > 0) absl::StrAppendFormat(&numbers, ", Mach %.3g", flow.mach);
  if (flow.reynolds) absl::StrAppendFormat(&numbers, ", Reynolds %.4g", *flow.reynolds);
  report.AddLine("numbers", numbers);
  if (flow.is_vessel()) {
    AddOpenings(flow, {}, report.json);
    report.AddLine("units", flow.units.are_guessed
                                ? absl::StrCat("taken to be ", flow.units.of_file,
                                               ", by the vessel's width; --units says otherwise")
                                : flow.units.of_file);
    report.AddLine("scale", absl::StrFormat("a cell is %.4g mm, and a step %.4g ms",
                                            1e3 * flow.units.length, 1e3 * flow.units.time));
  }
  for (int number = 0; const flow::VesselOpening& opening : flow.openings) {
    const auto [x, y, z] = opening.centre;
    report.AddLine(
        absl::StrCat("opening ", ++number),
        absl::StrFormat("%s on %s, %.3g mm wide, at (%.2f, %.2f, %.2f) mm", RoleOf(opening),
                        opening.side, 1e3 * opening.diameter, 1e3 * x, 1e3 * y, 1e3 * z));
  }
  for (const std::string& warning : flow.warnings) report.AddLine("warning", warning);
  report.PutWarningsInJson();
  return report;
}

Report OfFlow(const flow::Result& result) {
  const Description& flow = result.description;
  Report report{.warnings = result.warnings, .early_warnings = flow.warnings};
  report.json.SetInteger("steps", result.steps);
  report.json.SetReal("mlups", result.mlups);
  report.AddLine("steps", absl::StrFormat("%d, at %.0f MLUP/s", result.steps, result.mlups));
  AddCase(flow, report.json);
  if (result.steadiness) AddSteadiness(*result.steadiness, report);
  report.json.SetReal("peak_mach", result.peak_mach);
  report.AddLine("fastest", absl::StrFormat("%.4g%s, at Mach %.3g",
                                            result.peak_mach / std::sqrt(3.0) * flow.units.speed(),
                                            flow.is_vessel() ? " m/s" : "", result.peak_mach));
  if (result.vessel) AddVessel(flow, *result.vessel, report);
  if (result.obstacle) AddObstacle(*result.obstacle, flow.spec.dimensions(), report);
  report.AddWork(result.work);
  if (const std::optional<int64_t> step = result.resumed_at_step) {
    report.json.SetInteger("resumed_at_step", *step);
    report.AddLine("resumed", absl::StrCat("at step ", *step, ", from which the times count"));
  }
  return report;
}

}  // namespace hetd::reports
