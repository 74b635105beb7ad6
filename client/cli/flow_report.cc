#include "client/cli/flow_report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/byte_count.h"

namespace hetd::cli {
namespace {

using flow::Case;
using flow::Port;

int64_t FluidCells(const Case& flow) {
  return flow.mask().cells() - std::ranges::count(flow.geometry.solid, 1);
}
const char* RoleOf(const Case& flow, const Port& port) {
  return flow.geometry.surfaces[port.surface].kind == Surface::Kind::kInlet ? "inlet" : "outlet";
}
Vector3 CentreOf(const Case& flow, const Port& port) {
  return flow::Moved(flow.units.corner, port.centre, flow.units.length);
}
std::vector<double> Components(const Vector3& vector, int dimensions) {
  return {vector.begin(), vector.begin() + dimensions};
}

void AddCase(const Case& flow, JsonObject& json) {
  json.SetList("size", flow.spec.size);
  json.SetInteger("fluid_cells", FluidCells(flow));
  json.SetReal("memory_bytes", Lattice::BytesFor(flow.spec).value_or(0));
  json.SetReal("tau", flow.spec.tau);
  if (flow.speed > 0) json.SetReal("velocity", flow.speed);
  if (flow.speed > 0) json.SetReal("mach", flow.mach());
  if (flow.length > 0) json.SetReal("reynolds", flow.reynolds());
}

void AddPeakSpeed(const Case& flow, const FlowField& field, Report& report) {
  const double mach = field.PeakMach(), peak = mach / std::sqrt(3.0);
  report.json.SetReal("peak_mach", mach);
  report.AddLine("fastest", absl::StrFormat("%.4g%s, at Mach %.3g", peak * flow.units.speed(),
                                            flow.is_vessel() ? " m/s" : "", mach));
  const auto is_of_mach = [](const std::string& text) { return absl::StrContains(text, "Mach"); };
  const bool is_said = std::ranges::any_of(flow.warnings, is_of_mach);
  for (const std::string& warning : field.Warnings()) {
    if (!is_said || !is_of_mach(warning)) report.warnings.push_back(warning);
  }
}

void AddObstacle(const Case& flow, const flow::History& history, const Load& load, Report& report) {
  const std::vector<double> force = Components(load.force, flow.spec.dimensions());
  report.json.SetList("force", force);
  report.AddLine("force", absl::StrCat("(", absl::StrJoin(force, ", "), ") on the obstacle"));
  if (flow.frontal_area == 0) return;

  const double dynamic = flow.speed * flow.speed * flow.frontal_area / 2;
  report.json.SetReal("drag", force[0] / dynamic);
  report.json.SetReal("lift", force[1] / dynamic);
  report.AddLine("drag", absl::StrFormat("coefficient %.4g, and of lift %.4g", force[0] / dynamic,
                                         force[1] / dynamic));
  const std::optional<flow::Shedding> shedding = FindShedding(history.forces);
  if (!shedding) return;
  const double strouhal = flow.length / flow.speed / shedding->period;
  report.json.SetReal("strouhal", strouhal);
  report.json.SetReal("peak_drag", shedding->peak_drag / dynamic);
  report.json.SetReal("peak_lift", shedding->peak_lift / dynamic);
  report.AddLine("shedding",
                 absl::StrFormat("Strouhal number %.4g, peak drag %.4g, peak lift %.4g", strouhal,
                                 shedding->peak_drag / dynamic, shedding->peak_lift / dynamic));
}

void AddVessel(const Case& flow, const FlowResult& result, Report& report) {
  const char* const when = flow::Varies(flow.spec.inflow) ? ", over the last period" : "";
  if (result.period_covered < 1) {
    report.warnings.push_back(absl::StrFormat(
        "the mean flows and wall shear stress cover only %.0f%% of a period; take more --steps",
        std::floor(100 * result.period_covered)));
  }
  std::vector<JsonObject> openings;
  for (const Port& port : flow.ports) {
    const double inflow = result.reading.inflows[openings.size()];
    JsonObject& opening = openings.emplace_back();
    opening.SetText("side", flow::kSideNames[port.side]);
    opening.SetText("role", RoleOf(flow, port));
    opening.SetList("centre", Components(CentreOf(flow, port), 3));
    opening.SetReal("diameter", port.diameter * flow.units.length);
    opening.SetReal("inflow", inflow);
    report.AddLine(
        absl::StrCat("opening ", openings.size()),
        absl::StrFormat("%.4g m^3/s %s%s", std::abs(inflow), inflow < 0 ? "out" : "in", when));
  }
  const double stress = result.reading.shear;
  report.json.SetList("openings", openings);
  report.json.SetText("units", flow.units.of_file);
  report.json.SetBool("units_guessed", flow.units.are_guessed);
  report.json.SetReal("cell_size", flow.units.length);
  report.json.SetReal("time_step", flow.units.time);
  report.json.SetReal("mean_wall_shear_stress", stress);
  report.AddLine("shear", absl::StrFormat("%.4g Pa on the wall, on average%s", stress, when));
}

}  // namespace

std::string DescribeCase(const Case& flow) {
  const LatticeSpec& spec = flow.spec;
  Report lines;
  lines.AddLine("case", absl::StrFormat("%s: %s cells, %d of them fluid", flow.name,
                                        absl::StrJoin(spec.size, " x "), FluidCells(flow)));
  lines.AddLine("lattice",
                absl::StrFormat("%s, %s, %s, in %s", spec.dimensions() == 2 ? "D2Q9" : "D3Q19",
                                spec.collision == Collision::kBgk ? "BGK" : "TRT",
                                spec.type == ElementType::kF32 ? "f32" : "f64",
                                ByteCount(Lattice::BytesFor(spec).value_or(0))));
  std::string numbers = absl::StrFormat("tau %.5g", spec.tau);
  if (flow.speed > 0) absl::StrAppendFormat(&numbers, ", Mach %.3g", flow.mach());
  if (flow.length > 0) absl::StrAppendFormat(&numbers, ", Reynolds %.4g", flow.reynolds());
  lines.AddLine("numbers", numbers);
  if (flow.is_vessel()) {
    lines.AddLine("units", flow.units.are_guessed
                               ? absl::StrCat("taken to be ", flow.units.of_file,
                                              ", by the vessel's width; --units says otherwise")
                               : flow.units.of_file);
    lines.AddLine("scale", absl::StrFormat("a cell is %.4g mm, and a step %.4g ms",
                                           1e3 * flow.units.length, 1e3 * flow.units.time));
  }
  for (int number = 0; const Port& port : flow.ports) {
    const auto [x, y, z] = flow::Scaled(CentreOf(flow, port), 1e3);
    lines.AddLine(absl::StrCat("opening ", ++number),
                  absl::StrFormat("%s on %s, %.3g mm wide, at (%.2f, %.2f, %.2f) mm",
                                  RoleOf(flow, port), flow::kSideNames[port.side],
                                  1e3 * port.diameter * flow.units.length, x, y, z));
  }
  for (const std::string& warning : flow.warnings) lines.AddLine("warning", warning);
  return lines.text;
}

Report ReportFlow(const Case& flow, const FlowPlan& plan, const FlowResult& result) {
  Report report;
  report.json.SetInteger("steps", result.history.step);
  report.json.SetReal("mlups", result.mlups);
  report.AddLine("steps", absl::StrFormat("%d, at %.0f MLUP/s", result.history.step, result.mlups));
  AddCase(flow, report.json);
  if (plan.steady) {
    const double change = result.change.value_or(NAN);
    report.json.SetBool("steady", change < *plan.steady);
    report.json.SetReal("change", change);
    const std::string measure = result.change
                                    ? absl::StrFormat("the velocity changes by %.2g in %d steps",
                                                      change, SteadyInterval(flow))
                                    : "it has run too few steps to tell";
    if (change < *plan.steady) {
      report.AddLine("steady", measure);
    } else {
      report.warnings.push_back("the flow is not steady: " + measure);
    }
  }
  AddPeakSpeed(flow, result.field, report);
  if (flow.is_vessel()) {
    AddVessel(flow, result, report);
  } else if (flow.geometry.surfaces[Case::kObstacle].is_measured) {
    AddObstacle(flow, result.history, result.loads[Case::kObstacle], report);
  }
  report.early_warnings = flow.warnings;
  report.AddWork(result.work);
  return report;
}

}  // namespace hetd::cli
