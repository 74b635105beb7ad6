#include "client/fem/solution_file.h"

#include <algorithm>

namespace hetd::fem {

absl::Status WriteSolution(const formats::GmshMesh& file, absl::Span<const double> u,
                           formats::VtkWedges wedges, formats::OutputFile& out) {
  using formats::GmshMesh;
  formats::VtkMesh grid{.points = file.points, .wedges = wedges};
  std::vector<const int32_t*> firsts(file.cells);
  std::vector<std::array<int64_t, 2>> tags(file.cells);  // The cell's, and its first group's.
  grid.sizes.resize(file.cells);
  for (const GmshMesh::Kind kind : GmshMesh::kCellKinds) {
    const GmshMesh::Block& block = file.blocks[kind];
    for (size_t cell = 0; cell < block.places.size(); ++cell) {
      firsts[block.places[cell]] = &block.nodes[cell * GmshMesh::kNodes[kind]];
      grid.sizes[block.places[cell]] = GmshMesh::kNodes[kind];
      tags[block.places[cell]][0] = block.tags[cell];
    }
    for (const GmshMesh::Group& group : file.groups) {
      for (const int32_t cell : group.members[kind]) {
        int64_t& first = tags[block.places[cell]][1];
        if (first == 0) first = group.tag;
      }
    }
  }
  const Mesh cells = file.AsMesh();
  for (int64_t cell = 0; cell < file.cells; ++cell) {
    const absl::Span<const int32_t> nodes(firsts[cell], grid.sizes[cell]);
    const auto own = grid.nodes.insert(grid.nodes.end(), nodes.begin(), nodes.end());
    // Exchanging a cell's halves mirrors it, except for a tetrahedron.
    const int half = nodes.size() == 4 ? 1 : grid.sizes[cell] / 2;
    if (IsMirrored(cells, nodes)) std::swap_ranges(own, own + half, own + half);
  }
  using enum formats::VtkArray::Type;
  using formats::VtkScalars;
  grid.point_data = {
      VtkScalars("u", kFloat64, u.size(), [&](int64_t i) { return u[i]; }),
      VtkScalars("tag", kInt64, u.size(), [&](int64_t i) { return file.node_tags[i]; })};
  grid.cell_data = {VtkScalars("tag", kInt64, file.cells, [&](int64_t i) { return tags[i][0]; }),
                    VtkScalars("group", kInt64, file.cells, [&](int64_t i) { return tags[i][1]; })};
  return WriteVtk(grid, out);
}

}  // namespace hetd::fem
