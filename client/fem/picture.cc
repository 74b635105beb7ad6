#include "client/fem/picture.h"

#include <cstdlib>
#include <vector>

#include "client/formats/mesh_faces.h"
#include "client/formats/mesh_kinds.h"
#include "client/formats/surface_figure.h"

namespace hetd::fem {
namespace {

using formats::GmshMesh;

// It starts with the mesh's nodes, so that the colour bar spans the values inside a solid too.
struct Triangulation {
  // Cuts each triangle or quadrangle of one kind into small flat triangles.
  void Add(const GmshMesh& mesh, int kind, const std::vector<int32_t>& nodes) {
    const Element& element = formats::ElementOf(kind);
    if (element.is_affine()) {
      triangles.insert(triangles.end(), nodes.begin(), nodes.end());
      return;
    }
    // Small faces cover too few pixels for their shape to show.
    const int64_t count = std::ssize(nodes) / element.nodes;
    const int cuts = count < 20'000 ? 4 : element.order, side = cuts + 1;
    const auto room = [&](int row, int column) {
      return element.corners == 4 ? 2 : cuts - row - column;
    };
    std::vector<Shapes> grid(size_t{1} * side * side);
    for (int k = 0; k < side * side; ++k) {
      const auto [row, column] = std::div(k, side);
      // A triangle uses only half the grid.
      if (room(row, column) < 0) {
        grid[k] = grid[0];
      } else {
        grid[k] = element.ShapesAt({1.0 * column / cuts, 1.0 * row / cuts, 0});
      }
    }
    for (int64_t index = 0; index < count; ++index) {
      const auto first = static_cast<int32_t>(values.size());
      for (const Shapes& shapes : grid) AddPoint(CellOf(mesh, kind, nodes, index), shapes);
      for (int square = 0; square < cuts * cuts; ++square) {
        const auto [row, column] = std::div(square, cuts);
        const int32_t k = first + row * side + column;
        if (room(row, column) > 0) triangles.insert(triangles.end(), {k, k + 1, k + side});
        if (room(row, column) > 1)
          triangles.insert(triangles.end(), {k + side + 1, k + side, k + 1});
      }
    }
  }

  void AddPoint(const Cell& face, const Shapes& shapes) {
    const Point offset = face.MapAt(shapes).offset;
    for (int m = 0; m < 3; ++m) points.push_back(face.point(0)[m] + offset[m]);
    double value = 0;
    for (size_t i = 0; i < face.nodes.size(); ++i) value += shapes[i][0] * values[face.nodes[i]];
    values.push_back(value);
  }

  std::vector<double> points, values;
  std::vector<int32_t> triangles = {};
};

}  // namespace

absl::StatusOr<formats::Picture> DrawField(const GmshMesh& mesh, absl::Span<const double> values,
                                           const std::string& title, const std::string& label) {
  const bool is_plane = mesh.dimension == 2;
  const formats::MeshPart outside = is_plane ? formats::MeshPart() : BoundaryOf(mesh);
  Triangulation surface = {mesh.points, {values.begin(), values.end()}};
  for (int kind = 0; kind < GmshMesh::kKinds; ++kind) {
    if (GmshMesh::kDimension[kind] == 2)
      surface.Add(mesh, kind, is_plane ? mesh.blocks[kind].nodes : outside[kind]);
  }
  return formats::DrawSurface({surface.points, surface.triangles, surface.values}, title, {label});
}

}  // namespace hetd::fem
