// What the SDK requires of a caller's mesh before it reads or sends the arrays.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "base/fem/cell.h"
#include "base/fem/checks.h"
#include "base/status_macros.h"
#include "hetd/fem.h"

namespace hetd::internal {

inline int64_t CellCount(const Mesh& mesh) {
  int64_t cells = 0;
  for (const CellBlock& block : mesh.blocks) cells += block.size();
  return cells;
}

// Only the arrays' lengths.
inline absl::Status CheckSizes(const Mesh& mesh) {
  if (mesh.points.empty() || mesh.points.size() % 3 != 0)
    return absl::InvalidArgumentError("the points need three coordinates each");
  for (const CellBlock& block : mesh.blocks) {
    const auto fits = [&](const auto& each) {
      return each.empty() || std::ssize(each) == block.size();
    };
    if (!fem::IsCellSize(block.nodes_each()) || block.nodes.size() % block.nodes_each() != 0 ||
        !fits(block.sets) || !fits(block.tags)) {
      return absl::InvalidArgumentError(
          absl::StrFormat("blocks[%d]: its arrays do not hold the same whole number of cells",
                          &block - mesh.blocks.data()));
    }
  }
  return absl::OkStatus();
}

// The lengths, and the nodes' numbers.
inline absl::Status CheckMesh(const Mesh& mesh) {
  HETD_RETURN_IF_ERROR(CheckSizes(mesh));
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
