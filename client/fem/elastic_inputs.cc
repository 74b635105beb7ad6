#include "client/fem/elastic_inputs.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/fem/checks.h"
#include "client/fem/samples.h"
#include "client/formats/mesh_faces.h"
#include "client/formats/option.h"

namespace hetd::fem {
namespace {

struct Solid {
  double young = NAN, poisson = NAN, density = NAN;
};

struct Property {
  const char* flag;
  const char* name;
  std::vector<GroupValues> Options::* given;
  double Solid::* member;
  absl::Status (*check)(double);
};

absl::Status CheckDensity(double density) {
  if (density >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("a density cannot be negative, and this is %g", density));
}

constexpr Property kProperties[] = {
    {"--young", "Young's modulus", &Options::young, &Solid::young, CheckYoung},
    {"--poisson", "Poisson's ratio", &Options::poisson, &Solid::poisson, CheckPoisson},
    {"--density", "density for --gravity", &Options::density, &Solid::density, CheckDensity}};

absl::StatusOr<Expression> ParseStatic(const char* flag, const Values& given) {
  HETD_ASSIGN_OR_RETURN(Expression expression, Expression::Parse(flag, given));
  HETD_RETURN_IF_ERROR(expression.CheckSteady("but elasticity is static"));
  return expression;
}

}  // namespace

absl::Status ElasticInputs::Load(const Options& options) {
  if (options.plane.empty() == (file_.dimension == 2)) {
    return absl::InvalidArgumentError(
        options.mesh +
        (options.plane.empty()
             ? ": the mesh is plane, so give --plane stress for a thin plate, or "
               "--plane strain for a section of a long body"
             : ": --plane is for triangles and quadrangles, and this mesh is solid"));
  }
  HETD_RETURN_IF_ERROR(LoadMaterials(options));
  fixed_.assign(file_.points.size(), NAN);
  loads_.assign(file_.points.size(), 0);
  // The last condition on a node counts, so they are taken backwards.
  for (const auto& [group, given] : std::views::reverse(options.displacement)) {
    HETD_ASSIGN_OR_RETURN(const Components values, ComponentsOf("--displacement", given));
    HETD_RETURN_IF_ERROR(AddSupport("--displacement", group, values));
  }
  for (const auto& [group, given] : std::views::reverse(options.fix)) {
    HETD_ASSIGN_OR_RETURN(const Components values, AxesOf(given));
    HETD_RETURN_IF_ERROR(AddSupport("--fix", group, values));
  }
  std::ranges::reverse(supports_);
  for (const GroupValues& given : options.pressure) HETD_RETURN_IF_ERROR(AddPressure(given));
  for (const GroupValues& given : options.traction) HETD_RETURN_IF_ERROR(AddTraction(given));
  problem_.fixed = fixed_;
  problem_.loads = loads_;
  problem_.is_plane_stress = options.plane == "stress";
  return absl::OkStatus();
}

absl::Status ElasticInputs::LoadMaterials(const Options& options) {
  CellSets<Solid> solids(file_, std::vector<Solid>(1));
  for (const Property& property : kProperties) {
    for (const auto& [group, given] : DefaultsFirst(options.*property.given)) {
      HETD_ASSIGN_OR_RETURN(const double value, Expression::ParseNumber(property.flag, given));
      HETD_RETURN_IF_ERROR(WithContext(property.flag, property.check(value)));
      HETD_RETURN_IF_ERROR(solids.Change(property.flag, group,
                                         [&](Solid& solid) { solid.*property.member = value; }));
    }
    if (property.member == &Solid::density && options.gravity.empty()) continue;
    const auto lacks = [&](const Solid& solid) { return std::isnan(solid.*property.member); };
    const std::string advice = absl::StrCat("Give ", property.flag, " without a group for those");
    HETD_RETURN_IF_ERROR(WithContext(options.mesh, solids.CheckNone(lacks, property.name, advice)));
  }
  Components gravity;
  if (!options.gravity.empty()) {
    HETD_ASSIGN_OR_RETURN(gravity, ComponentsOf("--gravity", options.gravity));
  }
  sets_ = std::move(solids).Finish([&](const Solid& solid) {
    problem_.materials.push_back({solid.young, solid.poisson});
    for (size_t m = 0; m < gravity.size(); ++m)
      problem_.materials.back().body_force[m] = solid.density * options.gravity[m];
  });
  return absl::OkStatus();
}

absl::StatusOr<ElasticInputs::Components> ElasticInputs::ComponentsOf(const char* flag,
                                                                      const Values& given) const {
  Components components;
  for (const Values& part : PartsOf(given)) {
    components.emplace_back();
    if (part == Values("")) continue;
    HETD_ASSIGN_OR_RETURN(components.back(), ParseStatic(flag, part));
  }
  if (file_.dimension == 2 && components.size() == 3 &&
      (!components[2] || components[2]->constant() == 0))
    components.pop_back();
  if (std::ssize(components) == file_.dimension) return components;
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: expected %d components on this mesh, not %d", flag, file_.dimension, components.size()));
}

absl::StatusOr<ElasticInputs::Components> ElasticInputs::AxesOf(const Values& given) const {
  const auto* const text = std::get_if<std::string>(&given);
  const std::string axes = text == nullptr ? "?"
                           : text->empty() ? "xyz"
                                           : absl::AsciiStrToLower(*text);
  if (axes.find_first_not_of("xyz") != std::string::npos ||
      (file_.dimension == 2 && axes.find_first_of("xy") == std::string::npos)) {
    return WithContext("--fix", formats::Expected(file_.dimension == 2 ? "the axes x, y or xy"
                                                                       : "axes such as y or xz",
                                                  text == nullptr ? "a number" : *text));
  }
  Components components(file_.dimension);
  for (const char axis : axes) {
    if (axis - 'x' < file_.dimension) components[axis - 'x'] = *Expression::Parse("--fix", 0.0);
  }
  return components;
}

absl::Status ElasticInputs::AddSupport(const char* flag, const std::string& group,
                                       const Components& values) {
  const absl::StatusOr<formats::MeshPart> part = FindPart(file_, group);
  if (!part.ok()) return WithContext(flag, part.status());
  Support& support = supports_.emplace_back(Support{group});
  for (int axis = 0; axis < file_.dimension; ++axis) {
    if (!values[axis]) continue;
    Evaluator value(*values[axis], 0);
    ForEachElement(file_, *part, [&](const Cell& element) {
      for (size_t i = 0; i < element.nodes.size(); ++i) {
        const int64_t place = 3L * element.nodes[i] + axis;
        if (!std::isnan(fixed_[place])) continue;
        fixed_[place] = value.At(element.point(i));
        support.places.push_back(place);
      }
    });
    HETD_RETURN_IF_ERROR(value.status());
  }
  return absl::OkStatus();
}

absl::Status ElasticInputs::AddPressure(const GroupValues& given) {
  absl::StatusOr<formats::MeshPart> faces = FindPart(file_, given.group, {file_.dimension - 1});
  if (faces.ok()) faces = formats::FacingOutward(file_, *faces);
  if (!faces.ok()) return WithContext("--pressure", faces.status());
  HETD_ASSIGN_OR_RETURN(const Expression expression, ParseStatic("--pressure", given.values));
  Evaluator pressure(expression, 0);
  ForEachSample(file_, *faces, [&](const Sample& sample) {
    if (sample.measure == 0) return;  // It has no normal.
    const Point normal = sample.map.Normal();
    const double push = -pressure.At(sample.place) / space::Length(normal);
    for (int axis = 0; axis < file_.dimension; ++axis)
      sample.Spread(push * normal[axis], absl::MakeSpan(loads_), 3, axis);
  });
  return pressure.status();
}

absl::Status ElasticInputs::AddTraction(const GroupValues& given) {
  const absl::StatusOr<formats::MeshPart> faces =
      FindPart(file_, given.group, {file_.dimension - 1});
  if (!faces.ok()) return WithContext("--traction", faces.status());
  HETD_ASSIGN_OR_RETURN(const Components values, ComponentsOf("--traction", given.values));
  for (int axis = 0; axis < file_.dimension; ++axis) {
    if (!values[axis]) continue;
    Evaluator traction(*values[axis], 0);
    ForEachSample(file_, *faces, [&](const Sample& sample) {
      sample.Spread(traction.At(sample.place), absl::MakeSpan(loads_), 3, axis);
    });
    HETD_RETURN_IF_ERROR(traction.status());
  }
  return absl::OkStatus();
}

Forces ElasticInputs::ForcesOf(const ElasticSolution& solution) const {
  Forces forces = {.load = solution.body_force};
  for (size_t at = 0; at < solution.stress.size(); at += 6)
    forces.von_mises.push_back(VonMises(&solution.stress[at]));
  for (size_t place = 0; place < loads_.size(); ++place) forces.load[place % 3] += loads_[place];
  forces.imbalance = forces.load;
  for (const Support& support : supports_) {
    Point force = {};
    for (const int64_t place : support.places) force[place % 3] += solution.reactions[place];
    for (int m = 0; m < 3; ++m) forces.imbalance[m] += force[m];
    forces.supports.push_back({support.group, force});
  }
  return forces;
}

}  // namespace hetd::fem
