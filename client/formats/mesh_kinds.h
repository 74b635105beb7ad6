// Between the kinds of element in a GmshMesh and their mathematics.
#pragma once

#include <cstdint>
#include <vector>

#include "base/fem/cell.h"
#include "hetd/formats/mesh.h"

namespace hetd::formats {

inline const fem::Element& ElementOf(int kind) { return fem::Element::All()[kind]; }
inline GmshMesh::Kind GmshKindOf(const fem::Element& element) {
  return static_cast<GmshMesh::Kind>(element.gmsh_type - 1);
}

// Element `index` of a list of one kind's nodes.
inline fem::Cell CellOf(const GmshMesh& mesh, int kind, const std::vector<int32_t>& nodes,
                        int64_t index) {
  const size_t count = GmshMesh::kNodes[kind];
  return {mesh.points.data(), {&nodes[index * count], count}, &ElementOf(kind)};
}

// Calls visit(const fem::Cell&) on each element of a part.
void ForEachElement(const GmshMesh& mesh, const MeshPart& part, const auto& visit) {
  for (int kind = 0; kind < GmshMesh::kKinds; ++kind) {
    for (int64_t i = 0; i < std::ssize(part[kind]) / GmshMesh::kNodes[kind]; ++i)
      visit(CellOf(mesh, kind, part[kind], i));
  }
}

}  // namespace hetd::formats
