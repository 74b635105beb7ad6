// What the stages of finite elements require of a caller's arrays.
#pragma once

#include <cstdint>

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

}  // namespace hetd::internal
