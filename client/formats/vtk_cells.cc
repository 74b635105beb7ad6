#include "client/formats/vtk_cells.h"

#include <algorithm>
#include <numeric>

namespace hetd::formats {
namespace {

struct VtkFigure {
  fem::Figure figure;
  uint8_t linear, with_edges, with_faces;  // The types.
  const char* middles;                     // The corners round each node of the second order.
};

constexpr VtkFigure kVtkFigures[] = {
    {fem::Figure::kTriangle, 5, 22, 22, "01 12 20"},
    {fem::Figure::kQuadrangle, 9, 23, 28, "01 12 23 30 0123"},
    {fem::Figure::kTetrahedron, 10, 24, 24, "01 12 20 03 13 23"},
    {fem::Figure::kPyramid, 14, 27, 27, "01 12 23 30 04 14 24 34"},
    {fem::Figure::kPrism, 13, 26, 32, "01 12 20 34 45 53 03 14 25 0143 1254 2035"},
    {fem::Figure::kHexahedron, 12, 25, 29,
     "01 12 23 30 45 56 67 74 04 15 26 37 0374 1265 0154 3267 0123 4567 01234567"}};

constexpr uint8_t kLagrangeWedge = 73;

}  // namespace

VtkCell VtkCell::Of(const fem::Element& element, VtkWedges wedges) {
  if (element.figure == fem::Figure::kPyramid && &element == element.quadratic)
    return {24, {{0, 1, 2, 4, 5, 8, 13, 7, 9, 11}, {0, 2, 3, 4, 13, 10, 6, 7, 11, 12}}};
  const VtkFigure& own = *std::ranges::find(kVtkFigures, element.figure, &VtkFigure::figure);
  const bool has_faces = &element == element.quadratic;
  uint8_t type = element.order == 1 ? own.linear : has_faces ? own.with_faces : own.with_edges;
  std::vector<int> nodes(element.corners);
  std::iota(nodes.begin(), nodes.end(), 0);
  for (const uint8_t corners : fem::CornerSets(own.middles)) {
    if (const int node = element.NodeAmid(corners); node >= 0) nodes.push_back(node);
  }
  if (element.figure != fem::Figure::kPrism) return {type, {nodes}};
  if (wedges == VtkWedges::kLagrange && type != own.with_edges) type = kLagrangeWedge;
  if (wedges == VtkWedges::kClassic) {
    for (int& node : nodes) node = element.mirror[node];
  }
  return {type, {nodes}};
}

}  // namespace hetd::formats
