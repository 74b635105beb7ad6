#include "client/fem/probes.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/formats/mesh_kinds.h"

namespace hetd::fem {
namespace {

// As a fraction of the cell. A chord lies this far inside an arc of 45°.
constexpr double kMaxOutside = 0.1;

bool IsNear(const Cell& cell, const Point& point) {
  space::Bounds box;
  for (size_t i = 0; i < cell.nodes.size(); ++i) box.Add(cell.point(i));
  const double margin = 2 * kMaxOutside * box.longest();
  const auto [x, y, z] = point;
  return box.Meets({{x - margin, y - margin, z - margin}, {x + margin, y + margin, z + margin}});
}

}  // namespace

absl::StatusOr<ProbeSite> ProbeSite::Find(const formats::GmshMesh& mesh,
                                          const std::vector<double>& place) {
  const std::string name = absl::StrCat("(", absl::StrJoin(place, ", "), ")");
  if (std::ssize(place) < mesh.dimension || place.size() > 3 ||
      !std::ranges::all_of(place, [](double x) { return std::isfinite(x); })) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " needs ", mesh.dimension, " finite coordinates on this mesh"));
  }
  const Point point = {place[0], place[1], place.size() == 3 ? place[2] : mesh.points[2]};
  if (mesh.dimension == 2 &&
      std::abs(point[2] - mesh.points[2]) > 1e-6 * std::abs(mesh.points[2]) + 1e-9)
    return absl::InvalidArgumentError(
        absl::StrCat(name, " lies outside the mesh, whose z is ", mesh.points[2]));
  ProbeSite site;
  double least = kMaxOutside;
  int64_t first = 0;
  for (const auto kind : mesh.cell_kinds()) {
    const formats::GmshMesh::Block& block = mesh.blocks[kind];
    for (int64_t index = 0; index < std::ssize(block.tags) && least > 0; ++index) {
      const Cell cell = CellOf(mesh, kind, block.nodes, index);
      const auto location = IsNear(cell, point) ? cell.Locate(point) : std::nullopt;
      if (!location || location->outside >= least) continue;
      least = location->outside;
      const Shapes shapes = cell.element->ShapesAt(location->at);
      site.cell_ = static_cast<int32_t>(first + index);
      site.weights_.clear();
      for (size_t i = 0; i < cell.nodes.size(); ++i)
        site.weights_.emplace_back(cell.nodes[i], shapes[i][0]);
    }
    first += std::ssize(block.tags);
  }
  if (!site.weights_.empty()) return site;
  return absl::InvalidArgumentError(name + " lies outside the mesh");
}

std::vector<double> ProbeSite::Read(absl::Span<const double> field, int64_t components) const {
  std::vector<double> values(components);
  for (const auto& [node, weight] : weights_) {
    for (int64_t k = 0; k < components; ++k) values[k] += weight * field[components * node + k];
  }
  return values;
}

void ProbeSite::AddSides(std::vector<int32_t>& sides) const {
  for (const auto& [node, weight] : weights_) sides.insert(sides.end(), {node, cell_});
}

std::vector<double> ProbeSite::TakeSides(absl::Span<const double>& values,
                                         int64_t components) const {
  std::vector<double> sums(components);
  for (const auto& [node, weight] : weights_) {
    for (int64_t k = 0; k < components; ++k) sums[k] += weight * values[k];
    values.remove_prefix(components);
  }
  return sums;
}

}  // namespace hetd::fem
