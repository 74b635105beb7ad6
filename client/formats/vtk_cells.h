// VTK's names for the kinds of cell, and its order of their nodes.
#pragma once

#include <cstdint>
#include <vector>

#include "base/fem/element.h"

namespace hetd::formats {

// VTK 9.3 and 9.7 take the nodes of a plain wedge in opposite orders: kClassic and kGmsh. They
// agree on a Lagrange wedge, which is the same cell, but has no form with 15 nodes.
enum class VtkWedges : uint8_t { kLagrange, kClassic, kGmsh };

struct VtkCell {
  static VtkCell Of(const fem::Element& element, VtkWedges wedges);

  uint8_t type;
  // For each of the cells that stand for the element, its nodes' positions in Gmsh's order. There
  // are two only for a pyramid of 14 nodes, which VTK lacks.
  std::vector<std::vector<int>> pieces;
};

}  // namespace hetd::formats
