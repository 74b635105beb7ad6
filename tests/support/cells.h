// Meshes of a box, and a cell's integrals as the textbook has them.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace hetd::test {

struct CellMesh {
  int nodes_each;
  std::vector<double> points;
  std::vector<int32_t> nodes;
};

// Cubes of edge 1 whose corners are moved at random, each as one hexahedron, two prisms or one
// tetrahedron.
CellMesh BoxOfCells(int nodes_each, const std::array<int64_t, 3>& cubes);

struct CellIntegrals {
  std::vector<double> matrix, load;
  double volume = 0;
};
CellIntegrals IntegratePlainly(const CellMesh& mesh, int64_t cell, const double* coefficients);

}  // namespace hetd::test
