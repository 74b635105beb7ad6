// What the stages of finite elements require of a caller's arrays.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "base/status_macros.h"
#include "hetd/fem.h"

namespace hetd::internal {

inline absl::Status CheckIndices(const std::string& name, absl::Span<const int32_t> indices,
                                 int64_t count) {
  for (const int32_t& index : indices) {
    if (index >= 0 && index < count) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s[%d] is %d, and must be from 0 to %d", name, &index - indices.data(), index, count - 1));
  }
  return absl::OkStatus();
}

inline absl::Status CheckMesh(const Mesh& mesh) {
  if (mesh.points.empty() || mesh.points.size() % 3 != 0) {
    return absl::InvalidArgumentError("the points need three coordinates each");
  }
  for (const CellBlock& block : mesh.blocks) {
    const std::string name = absl::StrFormat("blocks[%d]", &block - mesh.blocks.data());
    const auto fits = [&](const auto& each) {
      return each.empty() || std::ssize(each) == block.size();
    };
    const int nodes = block.nodes_each();
    if ((nodes != 4 && nodes != 6 && nodes != 8) || block.nodes.size() % nodes != 0 ||
        !fits(block.sets) || !fits(block.tags)) {
      return absl::InvalidArgumentError(name +
                                        ": its arrays do not hold the same whole number of cells");
    }
    HETD_RETURN_IF_ERROR(CheckIndices(name + ".nodes", block.nodes, mesh.node_count()));
  }
  return absl::OkStatus();
}

inline absl::Status CheckCoefficients(const Mesh& mesh, absl::Span<const double> coefficients) {
  const int64_t sets = std::ssize(coefficients) / kCoefficients;
  int64_t cells = 0;
  for (const CellBlock& block : mesh.blocks) cells += block.size();
  for (const CellBlock& block : mesh.blocks) {
    if (coefficients.size() % kCoefficients != 0 ||
        (block.size() > 0 && block.sets.empty() && sets != 1 && sets != cells)) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "there are %d coefficients, where %d cells need 20 for all, for each, or for each set",
          coefficients.size(), cells));
    }
    HETD_RETURN_IF_ERROR(CheckIndices(
        absl::StrFormat("blocks[%d].sets", &block - mesh.blocks.data()), block.sets, sets));
  }
  return absl::OkStatus();
}

inline absl::Status CheckGlued(const AssembledSystem& system) {
  if (system.unglued.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the mesh is not glued: " + system.unglued +
      ". Join the solids before meshing (in Gmsh, by Coherence or BooleanFragments), or if that is "
      "meant, ask for separate bodies");
}

// A node of a cell in a connected part of which no row `is_held`.
std::optional<int32_t> FindFloatingNode(const AssembledSystem& system,
                                        absl::FunctionRef<bool(int32_t)> is_held);

// `member` names a cell or node of that part.
inline absl::Status Floating(const std::string& member) {
  return absl::InvalidArgumentError("the connected part with " + member +
                                    " has no reaction, so it needs a fixed value");
}

// Of an entry that the pattern has.
inline int64_t PlaceOf(const AssembledSystem& system, int64_t row, int64_t column) {
  const int32_t* const columns = system.columns.data();
  return std::lower_bound(columns + system.starts[row], columns + system.starts[row + 1], column) -
         columns;
}

}  // namespace hetd::internal
