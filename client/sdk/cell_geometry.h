// One cell of a mesh, for the work on meshes that runs in the client.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "base/vector3.h"
#include "hetd/fem.h"

namespace hetd::internal {

using Point = space::Vector3;
using space::Cross, space::Dot, space::Minus;

inline Point PointOf(const Mesh& mesh, int64_t node) {
  return {mesh.points[3 * node], mesh.points[3 * node + 1], mesh.points[3 * node + 2]};
}

// Nodes in order round it, anticlockwise from outside. A triangle's last is −1.
using Face = std::array<int32_t, 4>;

// Those of a cell that has so many nodes, by their places in it.
absl::Span<const Face> FacesOf(size_t nodes);

struct CellRef {
  absl::Span<const int32_t> NodesIn(const Mesh& mesh) const {
    const size_t count = mesh.blocks[block].nodes_each();
    return mesh.blocks[block].nodes.subspan(index * count, count);
  }
  // "cell 17" by its tag, or "cell 3 of block 0".
  std::string NameIn(const Mesh& mesh) const;
  bool operator==(const CellRef&) const = default;

  int32_t block;
  int32_t index;
};

void ForEachCell(const Mesh& mesh, const auto& visit) {
  for (int32_t block = 0; block < std::ssize(mesh.blocks); ++block) {
    const int64_t size = mesh.blocks[block].size();
    for (int32_t index = 0; index < size; ++index) visit(CellRef{block, index});
  }
}

// Its border included.
bool CellContains(const Mesh& mesh, absl::Span<const int32_t> nodes, const Point& point);

}  // namespace hetd::internal
