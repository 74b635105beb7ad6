#include "client/reports/fem.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/vector3.h"

namespace hetd::reports {
namespace {

// For a person. What is below a billionth of `scale`, or of the largest, is the iteration's noise.
std::string Tuple(absl::Span<const double> values, double scale = 0) {
  for (const double value : values) scale = std::max(scale, std::abs(value));
  const auto add = [&](std::string* out, double value) {
    absl::StrAppendFormat(out, "%.6g", std::abs(value) > 1e-9 * scale ? value : 0);
  };
  return "(" + absl::StrJoin(values, ", ", add) + ")";
}

std::vector<double> AsList(const space::Vector3& vector) { return {vector.begin(), vector.end()}; }

double LongestOf(const std::vector<double>& vectors) {
  double longest = 0;
  for (size_t at = 0; at < vectors.size(); at += 3)
    longest = std::max(longest, std::hypot(vectors[at], vectors[at + 1], vectors[at + 2]));
  return longest;
}

void AddMeshProbes(const std::vector<fem::Probe>& probes, int dimension, Report& report) {
  if (probes.empty()) return;
  std::vector<JsonObject> all;
  for (const auto& [place, u, flux, stress] : probes) {
    JsonObject& json = all.emplace_back();
    json.SetList("place", place);
    std::string text = "at " + Tuple(place) + ": u ";
    if (stress.empty()) {
      json.SetReal("u", u[0]);
      json.SetList("flux", flux);
      absl::StrAppendFormat(&text, "%.6g, flux %s", u[0],
                            Tuple(absl::MakeConstSpan(flux).first(dimension)));
    } else {
      json.SetList("u", u);
      json.SetList("stress", stress);
      json.SetReal("von_mises", VonMises(stress.data()));
      absl::StrAppendFormat(&text, "%s, stress %s, von Mises %.6g",
                            Tuple(absl::MakeConstSpan(u).first(dimension)), Tuple(stress),
                            VonMises(stress.data()));
    }
    report.AddLine(absl::StrCat("probe ", all.size()), text);
  }
  report.json.SetList("probes", all);
}

void AddHeatFlows(const FemSolution& solution, const fem::Flows& flows, Report& report) {
  report.json.SetReal("max_flux", LongestOf(flows.flux));
  report.AddLine("flux", absl::StrFormat("up to %.6g", LongestOf(flows.flux)));
  std::vector<JsonObject> boundaries;
  double largest = 0;
  for (const auto& [group, condition, inflow] : flows.boundaries) {
    boundaries.emplace_back().SetText("group", group);
    boundaries.back().SetText("condition", condition);
    boundaries.back().SetReal("inflow", inflow);
    report.AddLine("inflow", absl::StrFormat("%.6g through %s (%s)", inflow, group, condition));
    largest = std::max(largest, std::abs(inflow));
  }
  report.json.SetList("boundaries", boundaries);
  for (const auto& [key, total] :
       {std::pair("source", flows.source), std::pair("absorbed", solution.absorbed),
        std::pair("stored", solution.stored)}) {
    report.json.SetReal(key, total);
    if (total != 0) report.AddLine(key, absl::StrFormat("%.6g", total));
    largest = std::max(largest, std::abs(total));
  }
  report.json.SetReal("imbalance", flows.imbalance);
  report.AddLine("balance",
                 absl::StrFormat("%.2g is unaccounted for, of %.6g", flows.imbalance, largest));
}

}  // namespace

void AddMesh(const fem::Model& model, const fem::Result& result, Report& report) {
  const formats::GmshMesh& file = model.mesh();
  const double volume = result.solution  ? result.solution->volume
                        : result.elastic ? result.elastic->volume
                                         : result.system->volume;
  report.json.SetInteger("nodes", std::ssize(file.node_tags));
  report.json.SetInteger("cells", file.cells);
  report.json.SetInteger("dimension", file.dimension);
  report.json.SetInteger("order", file.order);
  report.json.SetReal("volume", volume);
  report.json.SetInteger("entries", result.entries);
  std::vector<JsonObject> groups;
  for (const formats::GmshMesh::Group& group : file.groups) {
    groups.emplace_back().SetInteger("number", group.tag);
    groups.back().SetText("name", group.name);
    groups.back().SetInteger("dimension", group.dimension);
  }
  report.json.SetList("groups", groups);
  report.AddLine("mesh", absl::StrFormat("%s: %d nodes; %s", model.options().mesh,
                                         file.node_tags.size(), CountCells(file)));
  report.AddLine("groups", ListGroups(file));
  report.AddLine(file.dimension == 3 ? "volume" : "area", absl::StrFormat("%.10g", volume));
}

void AddScalarSolution(const fem::Model& model, const fem::Result& result, Report& report) {
  const FemSolution& solution = *result.solution;
  if (const std::optional<double> time = model.options().time) {
    report.json.SetReal("time", *time);
    report.json.SetInteger("steps", result.steps);
    report.AddLine("steps", absl::StrFormat("%d of %.6g, to t = %.6g", result.steps,
                                            *time / static_cast<double>(result.steps), *time));
  }
  const auto [low, high] = std::ranges::minmax(solution.u);
  const std::string& method = linear::kIterativeMethods[static_cast<size_t>(solution.method)];
  report.json.SetText("method", method);
  report.json.SetReal("min", low);
  report.json.SetReal("max", high);
  report.json.SetInteger("stabilised_cells", solution.stabilised_cells);
  report.AddLine("solution", absl::StrFormat("from %.6g to %.6g, by %s", low, high, method));
  if (solution.stabilised_cells > 0) {
    report.AddLine("upwinding", absl::StrFormat("in %d cells, where convection dominates",
                                                solution.stabilised_cells));
  }
  AddHeatFlows(solution, result.flows, report);
  AddMeshProbes(result.probes, model.mesh().dimension, report);
}

void AddElasticSolution(const fem::Model& model, const fem::Result& result, Report& report) {
  const formats::GmshMesh& file = model.mesh();
  const fem::Forces& forces = result.forces;
  const auto peak = std::ranges::max_element(forces.von_mises);
  const absl::Span<const double> place(&file.points[3 * (peak - forces.von_mises.begin())],
                                       file.dimension);
  report.json.SetText("method", "cg");
  report.json.SetReal("max_displacement", LongestOf(result.elastic->u));
  report.json.SetReal("max_von_mises", *peak);
  report.AddLine("solution", absl::StrFormat("displacements of up to %.6g, by cg",
                                             LongestOf(result.elastic->u)));
  report.AddLine("von Mises", absl::StrFormat("up to %.6g, at %s", *peak, Tuple(place)));

  double largest = space::Length(forces.load);
  for (const auto& [group, force] : forces.supports)
    largest = std::max(largest, space::Length(force));
  const auto words = [&](const space::Vector3& force) {
    return Tuple(absl::MakeConstSpan(force).first(file.dimension), largest);
  };
  report.json.SetList("load", AsList(forces.load));
  report.AddLine("load", words(forces.load));
  std::vector<JsonObject> reactions;
  for (const auto& [group, force] : forces.supports) {
    reactions.emplace_back().SetText("group", group);
    reactions.back().SetList("force", AsList(force));
    report.AddLine("reaction", absl::StrCat(words(force), " at ", group));
  }
  report.json.SetList("reactions", reactions);
  report.json.SetReal("imbalance", space::Length(forces.imbalance));
  report.AddLine("balance", absl::StrFormat("%.2g is unaccounted for, of %.6g",
                                            space::Length(forces.imbalance), largest));
  AddMeshProbes(result.probes, file.dimension, report);
}

}  // namespace hetd::reports
