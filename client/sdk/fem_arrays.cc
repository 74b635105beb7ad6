// The calls of hetd/fem.h that need no job. Each makes one pass over a caller's own arrays, which
// costs less than sending them to the executor and back. Their mathematics is in base/fem/.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/fem/coefficients.h"
#include "base/fem/conditions.h"
#include "base/status_macros.h"
#include "client/sdk/mesh_check.h"
#include "hetd/fem.h"

namespace hetd {
namespace {

static_assert(kCoefficients == fem::kCoefficients);

// Calls visit(cell, its coefficients).
void ForEachCell(const Mesh& mesh, absl::Span<const double> coefficients, const auto& visit) {
  const int64_t sets = std::ssize(coefficients) / kCoefficients;
  for (int64_t number = 0; const CellBlock& block : mesh.blocks) {
    const int count = block.nodes_each();
    const fem::Element* const element = internal::ElementOf(block.type);
    for (int64_t index = 0; index < block.size(); ++index) {
      visit(fem::Cell{mesh.points.data(), block.nodes.subspan(index * count, count), element},
            &coefficients[kCoefficients * fem::SetNumber(sets, block.sets, index, number++)]);
    }
  }
}

}  // namespace

bool IsMirrored(const Mesh& mesh, absl::Span<const int32_t> nodes) {
  const auto block = std::ranges::find_if(mesh.blocks, &CellBlock::size);
  const fem::Element* const element =
      fem::Element::Find(block == mesh.blocks.end() ? 3 : block->dimension(), std::ssize(nodes));
  return element != nullptr && fem::Cell{mesh.points.data(), nodes, element}.IsMirrored();
}

absl::StatusOr<std::optional<Stabilised>> Stabilise(const Mesh& mesh,
                                                    absl::Span<const double> coefficients) {
  HETD_RETURN_IF_ERROR(internal::CheckMesh(mesh, coefficients));
  Stabilised result{mesh};
  ForEachCell(mesh, coefficients, [&](const fem::Cell& cell, const double* c) {
    result.cells += fem::NeedsUpwinding(cell, c) ? 1 : 0;
  });
  if (result.cells == 0) return std::nullopt;

  for (CellBlock& block : result.mesh.blocks) block.sets = {};
  result.coefficients.reserve(internal::CellCount(mesh) * kCoefficients);
  ForEachCell(mesh, coefficients, [&](const fem::Cell& cell, const double* c) {
    const auto own = result.coefficients.insert(result.coefficients.end(), c, c + kCoefficients);
    fem::AddUpwinding(cell, c, &*own);
  });
  return result;
}

absl::StatusOr<std::vector<double>> QuadraturePoints(const Mesh& mesh,
                                                     absl::Span<const int32_t> faces,
                                                     int nodes_each) {
  HETD_ASSIGN_OR_RETURN(const fem::Element* const cell, internal::ElementOf(mesh));
  HETD_ASSIGN_OR_RETURN(const fem::Element* const element,
                        fem::CheckFlux(*cell, faces, nodes_each, 0, mesh.node_count()));
  std::vector<double> places;
  for (size_t at = 0; at < faces.size(); at += nodes_each) {
    const fem::Cell face = {mesh.points.data(), faces.subspan(at, nodes_each), element};
    for (const fem::Element::Sample& sample : element->samples) {
      const fem::Point offset = face.MapAt(sample.shapes).offset;
      for (int m = 0; m < 3; ++m) places.push_back(face.point(0)[m] + offset[m]);
    }
  }
  return places;
}

absl::Status AssembledSystem::AddFlux(const Mesh& mesh, absl::Span<const int32_t> faces,
                                      int nodes_each, double flux) {
  const fem::Pattern pattern = {starts, columns};
  const int64_t node_count = std::min({mesh.node_count(), std::ssize(rhs), pattern.rows()});
  HETD_ASSIGN_OR_RETURN(const fem::Element* const cell, internal::ElementOf(mesh));
  HETD_ASSIGN_OR_RETURN(const fem::Element* const element,
                        fem::CheckFlux(*cell, faces, nodes_each, flux, node_count));
  const auto face = [&](size_t at) {
    return fem::Cell{mesh.points.data(), faces.subspan(at, nodes_each), element};
  };
  for (size_t at = 0; at < faces.size(); at += nodes_each)
    HETD_RETURN_IF_ERROR(fem::CheckFace(face(at), pattern));
  for (size_t at = 0; at < faces.size(); at += nodes_each)
    fem::AddFaceLoad(face(at), flux, absl::MakeSpan(rhs));
  return absl::OkStatus();
}

absl::Status AssembledSystem::Fix(absl::Span<const double> fixed) {
  if (fixed.size() != rhs.size() || starts.size() != rhs.size() + 1)
    return absl::InvalidArgumentError("each node needs a value or NaN");
  HETD_RETURN_IF_ERROR(fem::CheckGlued(unglued));
  const fem::Pattern pattern = {starts, columns};
  const auto is_held = [&](int32_t row) {
    double sum = 0, size = 0;
    for (int64_t at = starts[row]; at < starts[row + 1]; ++at) {
      sum += values[at];
      size += std::abs(values[at]);
    }
    return !std::isnan(fixed[row]) || std::abs(sum) > 1e-14 * size;
  };
  HETD_RETURN_IF_ERROR(fem::CheckEveryPartHeld(
      pattern, is_held, [](int32_t node) { return absl::StrCat("node ", node); }));
  for (int64_t row = 0; row < pattern.rows(); ++row) {
    const bool is_fixed = !std::isnan(fixed[row]) || pattern.IsUnused(row);
    for (int64_t at = starts[row]; at < starts[row + 1]; ++at) {
      const double known = fixed[columns[at]];
      if (is_fixed && columns[at] == row) {
        // The row keeps its scale, which suits a solver that has no preconditioner.
        values[at] = values[at] != 0 ? std::abs(values[at]) : 1;
        rhs[row] = std::isnan(known) ? 0 : values[at] * known;
      } else if (is_fixed) {
        values[at] = 0;
      } else if (!std::isnan(known)) {
        rhs[row] -= std::exchange(values[at], 0) * known;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace hetd
