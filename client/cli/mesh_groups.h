// The parts of a mesh that flags name: its physical groups, its whole boundary, and the sides of
// its bounding box.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/gmsh.h"

namespace hetd::cli {

// The nodes of its elements, one after another, by their kind.
using MeshPart = std::array<std::vector<int32_t>, formats::GmshMesh::kKinds>;

// By name, or else by number. Of groups that share one, the first in `dimensions` counts. Refuses a
// group that has no elements.
absl::StatusOr<const formats::GmshMesh::Group*> FindGroup(const formats::GmshMesh& mesh,
                                                          const std::string& name,
                                                          const std::vector<int>& dimensions);

// Also knows `boundary`, and `x_low` to `z_high`. The part is not empty, and lies on the cells.
absl::StatusOr<MeshPart> FindPart(const formats::GmshMesh& mesh, const std::string& name,
                                  const std::vector<int>& dimensions);

// For a message: "cell 7, in group 2 (volume)".
std::string DescribeCell(const formats::GmshMesh& mesh, formats::GmshMesh::Kind kind, int32_t cell);

// For a message: "1 inlet (surface), 2 (volume)", or "none".
std::string ListGroups(const formats::GmshMesh& mesh);

}  // namespace hetd::cli
