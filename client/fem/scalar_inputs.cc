#include "client/fem/scalar_inputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fem/coefficients.h"
#include "client/fem/arrays.h"
#include "client/fem/options.h"
#include "client/fem/samples.h"

namespace hetd::fem {
namespace {

bool IsForEachNode(const Values& given) {
  return IsNpyPath(given) || std::holds_alternative<std::vector<double>>(given);
}

}  // namespace

absl::Status ScalarInputs::Load(const Options& options) {
  HETD_ASSIGN_OR_RETURN(materials_, ScalarMaterials::Load(file_, options));
  upwinds_ = options.stabilisation != "none";
  HETD_RETURN_IF_ERROR(LoadHeld(options));
  for (const GroupValues& given : options.neumann)
    HETD_RETURN_IF_ERROR(LoadSurface(given, /*is_robin=*/false));
  for (const GroupValues& given : options.robin)
    HETD_RETURN_IF_ERROR(LoadSurface(given, /*is_robin=*/true));
  HETD_RETURN_IF_ERROR(LoadSteadyLoads(options));
  HETD_RETURN_IF_ERROR(LoadFluxes());
  return options.time ? LoadInitial(options) : absl::OkStatus();
}

// The last condition on a node counts, so they are taken backwards.
absl::Status ScalarInputs::LoadHeld(const Options& options) {
  const int64_t count = std::ssize(file_.node_tags);
  fixed_.assign(count, NAN);
  held_.resize(options.dirichlet.size());
  for (size_t i = held_.size(); i-- > 0;) {
    const auto& [name, given] = options.dirichlet[i];
    Held& held = held_[i];
    held.group = name;
    const absl::StatusOr<formats::MeshPart> part = FindPart(file_, name);
    if (!part.ok()) return WithContext("--dirichlet", part.status());
    for (const std::vector<int32_t>& nodes : *part) {
      for (const int32_t node : nodes) {
        if (!std::isnan(fixed_[node])) continue;
        fixed_[node] = 0;
        held.nodes.push_back(node);
      }
    }
    if (IsForEachNode(given)) {
      HETD_ASSIGN_OR_RETURN(const std::vector<double> values,
                            ArrayOf("--dirichlet", given, {{count}}));
      for (const int32_t node : held.nodes) fixed_[node] = values[node];
    } else {
      HETD_ASSIGN_OR_RETURN(held.value, Expression::Parse("--dirichlet", given));
      HETD_RETURN_IF_ERROR(SetNodes(held, 0, absl::MakeSpan(fixed_)));
    }
  }
  return absl::OkStatus();
}

absl::Status ScalarInputs::LoadSurface(const GroupValues& given, bool is_robin) {
  const char* const flag = is_robin ? "--robin" : "--neumann";
  absl::StatusOr<formats::MeshPart> part = FindPart(file_, given.group, {file_.dimension - 1});
  if (!part.ok()) return WithContext(flag, part.status());
  Surface& surface = surfaces_.emplace_back(Surface{given.group, *std::move(part)});
  const std::vector<Values> parts = is_robin ? PartsOf(given.values) : std::vector{given.values};
  if (is_robin && parts.size() != 2) {
    return absl::InvalidArgumentError(
        absl::StrFormat("--robin: expected the two values H,AMBIENT, not %d", parts.size()));
  }
  HETD_ASSIGN_OR_RETURN(surface.value, Expression::Parse(flag, parts.back()));
  if (!is_robin) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(surface.transfer, Expression::Parse(flag, parts[0]));
  return surface.transfer->CheckSteady("but only AMBIENT may");
}

absl::StatusOr<std::vector<double>> ScalarInputs::ValuesOn(const Patch& patch,
                                                           const Expression& expression,
                                                           double time) const {
  Evaluator value(expression, time);
  std::vector<double> values;
  const std::vector<int32_t>& nodes = surfaces_[patch.surface].faces[patch.kind];
  for (int64_t i = 0; i < std::ssize(nodes) / formats::GmshMesh::kNodes[patch.kind]; ++i) {
    ForEachSample(CellOf(file_, patch.kind, nodes, i),
                  [&](const Sample& sample) { values.push_back(value.At(sample.place)); });
  }
  HETD_RETURN_IF_ERROR(value.status());
  return values;
}

absl::Status ScalarInputs::LoadFilm(Patch& patch) const {
  const Surface& surface = surfaces_[patch.surface];
  if (!surface.value.constant()) {
    HETD_ASSIGN_OR_RETURN(patch.ambients, ValuesOn(patch, surface.value, 0));
  }
  std::optional<double> least = surface.transfer->constant();
  if (!least) {
    HETD_ASSIGN_OR_RETURN(patch.transfers, ValuesOn(patch, *surface.transfer, 0));
    least = std::ranges::min(patch.transfers);
  }
  if (*least >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("--robin: H cannot be negative, and is %g", *least));
}

// Even a face whose flux is all in the loads goes, so that the executor checks it.
absl::Status ScalarInputs::LoadFluxes() {
  for (size_t surface = 0; surface < surfaces_.size(); ++surface) {
    for (int kind = 0; kind < formats::GmshMesh::kKinds; ++kind) {
      if (!surfaces_[surface].faces[kind].empty()) patches_.push_back({surface, kind});
    }
  }
  for (Patch& patch : patches_) {
    const Surface& surface = surfaces_[patch.surface];
    Flux& flux =
        fluxes_.emplace_back(Flux{surface.faces[patch.kind], formats::GmshMesh::kNodes[patch.kind],
                                  surface.value.constant().value_or(0)});
    if (!surface.transfer) continue;
    HETD_RETURN_IF_ERROR(LoadFilm(patch));
    flux.transfer = surface.transfer->constant().value_or(0);
    flux.ambient = std::exchange(flux.value, 0);
    flux.transfers = patch.transfers;
    flux.ambients = patch.ambients;
  }
  return absl::OkStatus();
}

absl::Status ScalarInputs::SetAmbients(double time, size_t flux, absl::Span<double> values) const {
  const Surface& surface = surfaces_[patches_[flux].surface];
  if (!surface.transfer || !surface.value.uses_time()) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(const auto ambients, ValuesOn(patches_[flux], surface.value, time));
  std::ranges::copy(ambients, values.begin());
  return absl::OkStatus();
}

absl::Status ScalarInputs::LoadSteadyLoads(const Options& options) {
  const auto note_time = [&](const Expression& value, bool is_ambient = false) {
    (is_ambient ? has_changing_ambients_ : depends_on_time_) |= value.uses_time();
    return options.time ? absl::OkStatus() : value.CheckSteady("but there is no --time");
  };
  const auto loads = [&] {
    loads_.resize(fixed_.size());
    return absl::MakeSpan(loads_);
  };
  for (const Held& held : held_) HETD_RETURN_IF_ERROR(note_time(held.value));
  for (const Surface& surface : surfaces_) {
    HETD_RETURN_IF_ERROR(note_time(surface.value, surface.transfer.has_value()));
    if (!surface.transfer && !surface.value.constant() && !surface.value.uses_time())
      HETD_RETURN_IF_ERROR(Integrate(surface, 0, loads()).status());
  }
  for (const ScalarMaterials::Source& source : materials_.sources) {
    HETD_RETURN_IF_ERROR(note_time(source.value));
    if (source.value.uses_time()) continue;
    HETD_ASSIGN_OR_RETURN(const double total, Integrate(source, 0, upwinds_, loads()));
    steady_source_ += total;
  }
  return absl::OkStatus();
}

absl::Status ScalarInputs::LoadInitial(const Options& options) {
  const Values given = options.initial.value_or(0.0);
  if (IsForEachNode(given)) {
    HETD_ASSIGN_OR_RETURN(initial_, ArrayOf("--initial", given, {{std::ssize(fixed_)}}));
  } else {
    Held all = {.nodes = std::vector<int32_t>(fixed_.size())};
    std::iota(all.nodes.begin(), all.nodes.end(), 0);
    HETD_ASSIGN_OR_RETURN(all.value, Expression::Parse("--initial", given));
    initial_.resize(fixed_.size());
    HETD_RETURN_IF_ERROR(SetNodes(all, 0, absl::MakeSpan(initial_)));
  }
  for (size_t node = 0; node < fixed_.size(); ++node) {
    if (!std::isnan(fixed_[node])) initial_[node] = fixed_[node];
  }
  return absl::OkStatus();
}

absl::Status ScalarInputs::SetNodes(const Held& held, double time,
                                    absl::Span<double> values) const {
  Evaluator value(held.value, time);
  for (const int32_t node : held.nodes) values[node] = value.At(PointOf(file_.points.data(), node));
  return value.status();
}

absl::StatusOr<double> ScalarInputs::Integrate(const Surface& surface, double time,
                                               absl::Span<double> loads) const {
  Evaluator value(surface.value, time);
  double total = 0;
  ForEachSample(file_, surface.faces, [&](const Sample& sample) {
    const double flux = value.At(sample.place);
    total += loads.empty() ? flux * sample.measure : sample.Spread(flux, loads);
  });
  HETD_RETURN_IF_ERROR(value.status());
  return total;
}

absl::StatusOr<double> ScalarInputs::Integrate(const ScalarMaterials::Source& source, double time,
                                               bool upwinds, absl::Span<double> loads) const {
  Evaluator value(source.value, time);
  double total = 0;
  for (const auto kind : file_.cell_kinds()) {
    const auto* const members = source.group != nullptr ? &source.group->members[kind] : nullptr;
    for (size_t i = 0; i < (members != nullptr ? *members : sets()[kind]).size(); ++i) {
      const int64_t index = members != nullptr ? (*members)[i] : static_cast<int64_t>(i);
      const Cell cell = CellOf(file_, kind, file_.blocks[kind].nodes, index);
      const double* const c = &coefficients()[int64_t{sets()[kind][index]} * kCoefficients];
      const Point shift = upwinds ? UpwindShift(cell, c) : Point();
      ForEachSample(cell, [&](const Sample& sample) {
        const double density = value.At(sample.place);
        total += loads.empty() ? density * sample.measure : sample.Spread(density, loads);
        if (shift == Point()) return;
        const std::array<Point, 3> inverse = sample.map.Inverse();
        for (size_t k = 0; k < cell.nodes.size(); ++k)
          loads[cell.nodes[k]] +=
              density * sample.measure * Dot(shift, GradientOf(sample.shapes[k], inverse));
      });
    }
  }
  HETD_RETURN_IF_ERROR(value.status());
  return total;
}

absl::Status ScalarInputs::AddAt(double time, absl::Span<double> fixed,
                                 absl::Span<double> loads) const {
  for (const Held& held : held_) {
    if (held.value.uses_time()) HETD_RETURN_IF_ERROR(SetNodes(held, time, fixed));
  }
  for (const Surface& surface : surfaces_) {
    if (!surface.transfer && surface.value.uses_time())
      HETD_RETURN_IF_ERROR(Integrate(surface, time, loads).status());
  }
  for (const ScalarMaterials::Source& source : materials_.sources) {
    if (source.value.uses_time())
      HETD_RETURN_IF_ERROR(Integrate(source, time, upwinds_, loads).status());
  }
  return absl::OkStatus();
}

absl::Status ScalarInputs::AddSources(bool upwinds, absl::Span<double> loads) const {
  for (const ScalarMaterials::Source& source : materials_.sources)
    HETD_RETURN_IF_ERROR(Integrate(source, 0, upwinds, loads).status());
  return absl::OkStatus();
}

absl::StatusOr<Flows> ScalarInputs::FlowsOf(const FemSolution& solution, double time) const {
  Flows flows = {.source = solution.source + steady_source_};
  for (const Held& held : held_) {
    double inflow = 0;
    for (const int32_t node : held.nodes) inflow += solution.reactions[node];
    flows.boundaries.push_back({held.group, "dirichlet", inflow});
  }
  for (const Surface& surface : surfaces_) {
    double inflow = 0;
    if (!surface.transfer && !surface.value.constant()) {
      HETD_ASSIGN_OR_RETURN(inflow, Integrate(surface, time, {}));
    }
    flows.boundaries.push_back({surface.group, surface.transfer ? "robin" : "neumann", inflow});
  }
  for (size_t i = 0; i < patches_.size(); ++i)
    flows.boundaries[held_.size() + patches_[i].surface].inflow += solution.inflows[i];
  for (const ScalarMaterials::Source& source : materials_.sources) {
    if (!source.value.uses_time()) continue;
    HETD_ASSIGN_OR_RETURN(const double total, Integrate(source, time, /*upwinds=*/false, {}));
    flows.source += total;
  }
  flows.imbalance = flows.source - solution.absorbed - solution.stored;
  for (const Flows::Boundary& boundary : flows.boundaries) flows.imbalance += boundary.inflow;
  return flows;
}

}  // namespace hetd::fem
