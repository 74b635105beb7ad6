// The reports of a flow: before it runs, and afterwards.

#include <cmath>

#include "absl/strings/ascii.h"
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

const char* NameOf(Collision collision) {
  return collision == Collision::kBgk ? "BGK" : collision == Collision::kTrt ? "TRT" : "cumulant";
}

std::vector<double> Components(const Vector3& vector, int dimensions) {
  return {vector.begin(), vector.begin() + dimensions};
}

void AddCase(const Description& flow, JsonObject& json) {
  json.SetList("size", flow.spec.size);
  json.SetInteger("fluid_cells", flow.fluid_cells);
  json.SetReal("memory_bytes", flow.memory_bytes);
  json.SetReal("tau", flow.spec.tau);
  json.SetText("collision", absl::AsciiStrToLower(NameOf(flow.spec.collision)));
  json.SetText("storage", flow.spec.storage == Storage::kBox ? "box" : "fluid");
  if (flow.speed > 0) json.SetReal("velocity", flow.speed);
  if (flow.speed > 0) json.SetReal("mach", flow.mach);
  if (flow.reynolds) json.SetReal("reynolds", *flow.reynolds);
  if (flow.period) json.SetReal("period", *flow.period);
  if (!flow.units.are_si) return;
  json.SetReal("cell_size", flow.units.length);
  json.SetReal("time_step", flow.units.time);
}

// `vessel` is null before the run.
void AddOpenings(const Description& flow, const flow::VesselFlow* vessel, JsonObject& json) {
  std::vector<JsonObject> openings(flow.openings.size());
  for (size_t i = 0; i < openings.size(); ++i) {
    openings[i].SetText("side", flow.openings[i].side);
    openings[i].SetText("role", RoleOf(flow.openings[i]));
    openings[i].SetList("centre", Components(flow.openings[i].centre, 3));
    openings[i].SetReal("diameter", flow.openings[i].diameter);
    openings[i].SetList("normal", Components(flow.openings[i].normal, 3));
    if (vessel == nullptr) continue;
    openings[i].SetReal("inflow", vessel->inflows[i]);
    openings[i].SetReal("pressure", vessel->pressures[i]);
  }
  json.SetList("openings", openings);
  json.SetText("units", flow.units.of_file);
  json.SetBool("units_guessed", flow.units.are_guessed);
}

void AddSteadiness(const flow::Steadiness& steadiness, Report& report) {
  report.json.SetBool("steady", steadiness.is_steady);
  report.json.SetReal("change", steadiness.change.value_or(NAN));
  if (!steadiness.is_steady) return;
  report.AddLine("steady", absl::StrFormat("the velocity changes by %.2g in %d steps",
                                           *steadiness.change, steadiness.interval));
}

void AddObstacle(const flow::ObstacleLoad& load, const Description& flow, Report& report) {
  const int dimensions = flow.spec.dimensions();
  const char* const unit = !flow.units.are_si ? "" : dimensions == 3 ? " N" : " N/m";
  const std::vector<double> force = Components(load.force, dimensions);
  report.json.SetList("force", force);
  report.AddLine("force",
                 absl::StrCat("(", absl::StrJoin(force, ", "), ")", unit, " on the obstacle"));
  if (!load.drag) return;
  report.json.SetReal("drag", *load.drag);
  report.json.SetReal("lift", *load.lift);
  report.AddLine("drag",
                 absl::StrFormat("coefficient %.4g, and of lift %.4g", *load.drag, *load.lift));
  if (!load.shedding) return;
  const auto [strouhal, peak_drag, peak_lift, is_regular] = *load.shedding;
  report.json.SetReal("strouhal", strouhal);
  report.json.SetReal("peak_drag", peak_drag);
  report.json.SetReal("peak_lift", peak_lift);
  report.json.SetBool("sheds_regularly", is_regular);
  report.AddLine(
      "shedding",
      absl::StrFormat("%sStrouhal number %.4g, peak drag %.4g, peak lift %.4g",
                      is_regular ? "" : "irregular, with ", strouhal, peak_drag, peak_lift));
}

void AddVessel(const Description& flow, const flow::VesselFlow& vessel, Report& report) {
  const char* const when = !vessel.is_mean       ? ""
                           : vessel.is_of_period ? ", over the last period"
                                                 : ", as a mean over time";
  AddOpenings(flow, &vessel, report.json);
  for (size_t i = 0; i < vessel.inflows.size(); ++i) {
    const double inflow = vessel.inflows[i];
    if (std::isnan(inflow)) continue;  // There was no step.
    report.AddLine(absl::StrCat("opening ", i + 1),
                   absl::StrFormat("%.4g m^3/s %s at %.5g Pa%s", std::abs(inflow),
                                   inflow < 0 ? "out" : "in", vessel.pressures[i], when));
  }
  const double stress = vessel.mean_wall_shear_stress;
  report.json.SetReal("mean_wall_shear_stress", stress);
  report.AddLine("shear", absl::StrFormat("%.4g Pa on the wall, on average%s", stress, when));
}

void AddProbes(const Description& flow, const std::vector<flow::Probe>& probes, Report& report) {
  std::vector<JsonObject> all(probes.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const std::vector<double> velocity = Components(probes[i].velocity, flow.spec.dimensions());
    all[i].SetList("place", Components(probes[i].place, flow.spec.dimensions()));
    all[i].SetList("velocity", velocity);
    all[i].SetReal("pressure", probes[i].pressure);
    report.AddLine(absl::StrCat("probe ", i + 1),
                   absl::StrFormat("velocity (%s)%s, pressure %.5g%s",
                                   absl::StrJoin(velocity, ", "), flow.units.are_si ? " m/s" : "",
                                   probes[i].pressure, flow.units.are_si ? " Pa" : ""));
  }
  report.json.SetList("probes", all);
}

}  // namespace

Report OfCase(const Description& flow) {
  const LatticeSpec& spec = flow.spec;
  Report report{.early_warnings = flow.warnings};
  AddCase(flow, report.json);
  report.AddLine("case", absl::StrFormat("%s: %s cells, %d of them fluid", flow.name,
                                         absl::StrJoin(spec.size, " x "), flow.fluid_cells));
  report.AddLine(
      "lattice",
      absl::StrFormat("%s, %s, %s, in %s", spec.dimensions() == 2 ? "D2Q9" : "D3Q19",
                      NameOf(spec.collision), NameOf(spec.type), ByteCount(flow.memory_bytes)));
  if (!flow.why_collision.empty()) {
    report.AddLine(
        "collision",
        absl::StrCat(NameOf(spec.collision),
                     spec.collision == Collision::kCumulant ? " with a subgrid model" : "",
                     ", since ", flow.why_collision));
  }
  std::string numbers = absl::StrFormat("tau %.5g", spec.tau);
  if (flow.speed > 0) absl::StrAppendFormat(&numbers, ", Mach %.3g", flow.mach);
  if (flow.reynolds) absl::StrAppendFormat(&numbers, ", Reynolds %.4g", *flow.reynolds);
  report.AddLine("numbers", numbers);
  if (flow.is_vessel()) {
    AddOpenings(flow, nullptr, report.json);
    report.AddLine("units", flow.units.are_guessed
                                ? absl::StrCat("taken to be ", flow.units.of_file,
                                               ", by the vessel's width; --units says otherwise")
                                : flow.units.of_file);
  }
  if (flow.units.are_si) {
    report.AddLine("scale", absl::StrFormat("a cell is %.4g mm, and a step %.4g ms",
                                            1e3 * flow.units.length, 1e3 * flow.units.time));
  }
  if (flow.period && flow.units.are_si)
    report.AddLine("period", absl::StrFormat("%.6g s", *flow.period));
  for (int number = 0; const flow::VesselOpening& opening : flow.openings) {
    const auto [x, y, z] = opening.centre;
    const auto [nx, ny, nz] = opening.normal;
    const std::string where = opening.side != "interior"
                                  ? "on " + opening.side
                                  : absl::StrFormat("facing (%.2f, %.2f, %.2f)", nx, ny, nz);
    report.AddLine(absl::StrCat("opening ", ++number),
                   absl::StrFormat("%s %s, %.3g mm wide, at (%.2f, %.2f, %.2f) mm", RoleOf(opening),
                                   where, 1e3 * opening.diameter, 1e3 * x, 1e3 * y, 1e3 * z));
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
                                            flow.units.are_si ? " m/s" : "", result.peak_mach));
  if (result.vessel) AddVessel(flow, *result.vessel, report);
  if (result.obstacle) AddObstacle(*result.obstacle, flow, report);
  if (!result.probes.empty()) AddProbes(flow, result.probes, report);
  report.AddWork(result.work);
  if (const std::optional<int64_t> step = result.resumed_at_step) {
    report.json.SetInteger("resumed_at_step", *step);
    report.AddLine("resumed", absl::StrCat("at step ", *step, ", from which the times count"));
  }
  return report;
}

}  // namespace hetd::reports
