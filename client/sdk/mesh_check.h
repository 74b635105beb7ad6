// What the SDK requires of a caller's mesh before it reads or sends the arrays.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "base/fem/cell.h"
#include "base/fem/checks.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "hetd/fem.h"

namespace hetd::internal {

inline int64_t CellCount(const Mesh& mesh) {
  int64_t cells = 0;
  for (const CellBlock& block : mesh.blocks) cells += block.size();
  return cells;
}

// Null if the type is none of CellType's.
inline const fem::Element* ElementOf(CellType type) {
  return fem::Element::OfCellType(static_cast<int>(type));
}

// The kind of cell that says most about the faces of a mesh whose cells can lie together.
inline absl::StatusOr<const fem::Element*> ElementOf(const Mesh& mesh) {
  std::vector<const fem::Element*> kinds;
  for (const CellBlock& block : mesh.blocks) {
    const auto element = fem::CheckCellType(static_cast<int>(block.type));
    if (!element.ok()) {
      return WithContext(absl::StrFormat("blocks[%d]", &block - mesh.blocks.data()),
                         element.status());
    }
    if (!block.nodes.empty()) kinds.push_back(*element);
  }
  return fem::CheckMix(kinds);
}

// Only the types and the arrays' lengths.
inline absl::Status CheckSizes(const Mesh& mesh) {
  HETD_RETURN_IF_ERROR(ElementOf(mesh).status());
  if (mesh.points.empty() || mesh.points.size() % 3 != 0)
    return absl::InvalidArgumentError("the points need three coordinates each");
  for (const CellBlock& block : mesh.blocks) {
    const auto fits = [&](const auto& each) {
      return each.empty() || std::ssize(each) == block.size();
    };
    if (block.nodes.size() % block.nodes_each() != 0 || !fits(block.sets) || !fits(block.tags)) {
      return absl::InvalidArgumentError(
          absl::StrFormat("blocks[%d]: its arrays do not hold the same whole number of cells",
                          &block - mesh.blocks.data()));
    }
  }
  return absl::OkStatus();
}

// Those, the nodes' numbers, and that a plane mesh is level.
inline absl::Status CheckMesh(const Mesh& mesh) {
  HETD_RETURN_IF_ERROR(CheckSizes(mesh));
  if ((*ElementOf(mesh))->dimension == 2) HETD_RETURN_IF_ERROR(fem::CheckLevel(mesh.points));
  for (size_t i = 0; i < mesh.blocks.size(); ++i) {
    HETD_RETURN_IF_ERROR(fem::CheckIndices(absl::StrFormat("blocks[%d].nodes", i),
                                           mesh.blocks[i].nodes, mesh.node_count()));
  }
  return absl::OkStatus();
}

// Those, and that every cell has a set of coefficients.
inline absl::Status CheckMesh(const Mesh& mesh, absl::Span<const double> coefficients) {
  HETD_RETURN_IF_ERROR(CheckMesh(mesh));
  const int64_t cells = CellCount(mesh);
  for (int64_t i = 0; i < std::ssize(mesh.blocks); ++i) {
    if (mesh.blocks[i].size() == 0) continue;
    HETD_RETURN_IF_ERROR(fem::CheckSets(std::ssize(coefficients), cells, i, mesh.blocks[i].sets));
  }
  return absl::OkStatus();
}

}  // namespace hetd::internal
