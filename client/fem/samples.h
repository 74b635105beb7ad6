// Quadrature over parts of a mesh, for loads that vary and for totals.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "client/formats/mesh_kinds.h"

namespace hetd::fem {

// One quadrature point of a cell or a face.
struct Sample {
  // Adds this point's part of ∫ density φᵢ to one of the `components` of each node's load. Returns
  // the total.
  double Spread(double density, absl::Span<double> loads, int64_t components = 1,
                int axis = 0) const {
    for (size_t i = 0; i < cell.nodes.size(); ++i)
      loads[components * cell.nodes[i] + axis] += density * measure * shapes[i][0];
    return density * measure;
  }

  const Cell& cell;
  const Shapes& shapes;
  Mapping map;
  Point place;
  double measure;  // The length, area or volume that it stands for.
};

void ForEachSample(const Cell& cell, const auto& visit) {
  for (const auto& [weight, shapes] : cell.element->samples) {
    const Mapping map = cell.MapAt(shapes);
    const Point first = cell.point(0);
    const double size =
        cell.element->dimension == 3 ? std::abs(map.Determinant()) : space::Length(map.Normal());
    visit(Sample{cell,
                 shapes,
                 map,
                 {first[0] + map.offset[0], first[1] + map.offset[1], first[2] + map.offset[2]},
                 weight * size});
  }
}

void ForEachSample(const formats::GmshMesh& mesh, const formats::MeshPart& part,
                   const auto& visit) {
  ForEachElement(mesh, part, [&](const Cell& cell) { ForEachSample(cell, visit); });
}

}  // namespace hetd::fem
