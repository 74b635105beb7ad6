#include "client/fem/vtk_grid.h"

#include <array>
#include <vector>

#include "client/formats/mesh_kinds.h"

namespace hetd::fem {
namespace {

using formats::GmshMesh;

struct Listed {
  GmshMesh::Kind kind;
  int32_t index;  // In its block.
  int32_t group;  // Its place among the file's, or −1.
};

LargeVector<Listed> ListCells(const GmshMesh& file) {
  LargeVector<Listed> cells(file.cells);
  for (const GmshMesh::Kind kind : file.cell_kinds()) {
    const std::vector<int32_t>& places = file.blocks[kind].places;
    for (int32_t index = 0; index < std::ssize(places); ++index)
      cells[places[index]] = {kind, index, -1};
    for (auto group = static_cast<int32_t>(file.groups.size()); group-- > 0;) {
      for (const int32_t cell : file.groups[group].members[kind]) cells[places[cell]].group = group;
    }
  }
  return cells;
}

}  // namespace

VtkGrid VtkGrid::Of(const GmshMesh& file, formats::VtkWedges wedges) {
  std::array<formats::VtkCell, GmshMesh::kKinds> forms;
  size_t pieces = 0, nodes = 0;
  for (const GmshMesh::Kind kind : file.cell_kinds()) {
    forms[kind] = formats::VtkCell::Of(formats::ElementOf(kind), wedges);
    for (const std::vector<int>& piece : forms[kind].pieces) {
      pieces += file.blocks[kind].tags.size();
      nodes += file.blocks[kind].tags.size() * piece.size();
    }
  }
  VtkGrid grid = {LargeVector<int32_t>(nodes), LargeVector<int64_t>(pieces),
                  LargeVector<uint8_t>(pieces), LargeVector<int64_t>(pieces),
                  LargeVector<int64_t>(pieces)};
  const absl::Span<const Element> elements = Element::All();
  int64_t at = 0, end = 0;
  for (const auto [kind, index, group] : ListCells(file)) {
    const size_t count = GmshMesh::kNodes[kind];
    const Cell cell = {
        file.points.data(), {&file.blocks[kind].nodes[index * count], count}, &elements[kind]};
    const bool is_mirrored = cell.IsMirrored();
    for (const std::vector<int>& piece : forms[kind].pieces) {
      for (const int node : piece)
        grid.nodes[end++] = cell.nodes[is_mirrored ? cell.element->mirror[node] : node];
      grid.ends[at] = end;
      grid.types[at] = forms[kind].type;
      grid.tags[at] = file.blocks[kind].tags[index];
      grid.groups[at++] = group < 0 ? 0 : file.groups[group].tag;
    }
  }
  return grid;
}

}  // namespace hetd::fem
