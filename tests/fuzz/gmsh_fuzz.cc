// Fuzzes the Gmsh reader.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "hetd/formats/mesh.h"
#include "tests/fuzz/check_reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using hetd::formats::GmshMesh;
  using hetd::test::Require;
  const hetd::test::MemoryFile file({reinterpret_cast<const char*>(data), size});
  const auto mesh = hetd::formats::ReadGmsh(file.path());
  if (!mesh.ok()) {
    hetd::test::CheckRefusal(mesh.status(), file.path());
    return 0;
  }
  Require(
      std::ranges::is_sorted(mesh->node_tags) && mesh->points.size() == 3 * mesh->node_tags.size(),
      "nodes ascend");
  std::vector<int> listed(mesh->cells);
  for (int kind = 0; kind < GmshMesh::kKinds; ++kind) {
    const GmshMesh::Block& block = mesh->blocks[kind];
    Require(block.nodes.size() == GmshMesh::kNodes[kind] * block.tags.size(), "elements are whole");
    for (const int32_t node : block.nodes) {
      Require(node >= (GmshMesh::kDimension[kind] == mesh->dimension ? 0 : -1) &&
                  node < std::ssize(mesh->node_tags),
              "nodes exist");
    }
    for (const int32_t place : block.places) ++listed.at(place);
    for (const GmshMesh::Group& group : mesh->groups) {
      for (const int32_t member : group.members[kind])
        Require(member < std::ssize(block.tags), "members exist");
    }
  }
  Require(std::ranges::count(listed, 1) == mesh->cells, "each cell has one place");
  return 0;
}
