#include "tests/support/cells.h"

#include <cmath>
#include <random>

namespace hetd::test {
namespace {

using Point = std::array<double, 3>;

constexpr int kHexahedron[8][3] = {{-1, -1, -1}, {1, -1, -1}, {1, 1, -1}, {-1, 1, -1},
                                   {-1, -1, 1},  {1, -1, 1},  {1, 1, 1},  {-1, 1, 1}};

double Phi(int nodes, int i, const Point& p) {
  const auto [s, t, z] = p;
  if (nodes == 4) return i == 0 ? 1 - s - t - z : p[i - 1];
  if (nodes == 6) return (i % 3 == 0 ? 1 - s - t : p[i % 3 - 1]) * (i < 3 ? 1 - z : 1 + z) / 2;
  return (1 + kHexahedron[i][0] * s) * (1 + kHexahedron[i][1] * t) * (1 + kHexahedron[i][2] * z) /
         8;
}

Point QuadraturePoint(int nodes, int q) {
  const double gauss = 1 / std::sqrt(3.0), low = (5 - std::sqrt(5.0)) / 20;
  if (nodes == 8)
    return {kHexahedron[q][0] * gauss, kHexahedron[q][1] * gauss, kHexahedron[q][2] * gauss};
  if (nodes == 6)
    return {q % 3 == 1 ? 2.0 / 3 : 1.0 / 6, q % 3 == 2 ? 2.0 / 3 : 1.0 / 6, q < 3 ? -gauss : gauss};
  Point point = {low, low, low};
  if (q < 3) point[q] = 1 - 3 * low;
  return point;
}

double Determinant(const std::array<Point, 3>& j) {
  double sum = 0;
  for (int m = 0; m < 3; ++m)
    sum +=
        j[0][m] * (j[1][(m + 1) % 3] * j[2][(m + 2) % 3] - j[1][(m + 2) % 3] * j[2][(m + 1) % 3]);
  return sum;
}

}  // namespace

CellMesh BoxOfCells(int nodes_each, const std::array<int64_t, 3>& cubes) {
  const int64_t nx = cubes[0] + 1, ny = cubes[1] + 1, nz = cubes[2] + 1;
  // Corners by their bits: x, y, z.
  const std::vector<int> corners = nodes_each == 4 ? std::vector{0, 1, 2, 4}
                                   : nodes_each == 6
                                       ? std::vector{0, 1, 2, 4, 5, 6, 3, 2, 1, 7, 6, 5}
                                       : std::vector{0, 1, 3, 2, 4, 5, 7, 6};
  CellMesh mesh{nodes_each};
  std::mt19937 random(nodes_each);
  for (int64_t node = 0; node < nx * ny * nz; ++node) {
    const int64_t x = node % nx, y = node / nx % ny, z = node / nx / ny;
    for (const int64_t at : {x, y, z})
      mesh.points.push_back(at + std::uniform_real_distribution(-0.1, 0.1)(random));
    if (x == cubes[0] || y == cubes[1] || z == cubes[2]) continue;
    for (const int bits : corners)
      mesh.nodes.push_back(node + bits % 2 + nx * (bits / 2 % 2 + ny * (bits / 4)));
  }
  return mesh;
}

// A shape function is linear along each axis, so a difference gives its slope. Cramer's rule turns
// that into the gradient.
CellIntegrals IntegratePlainly(const CellMesh& mesh, int64_t cell, const double* coefficients) {
  const int n = mesh.nodes_each;
  CellIntegrals sums{std::vector<double>(n * n), std::vector<double>(n)};
  for (int q = 0; q < n; ++q) {
    const Point p = QuadraturePoint(n, q);
    std::array<Point, 3> jacobian = {};
    Point slopes[8];
    for (int k = 0; k < 3 * n; ++k) {
      const int i = k / 3, a = k % 3;
      Point moved = p;
      ++moved[a];
      slopes[i][a] = Phi(n, i, moved) - Phi(n, i, p);
      for (int m = 0; m < 3; ++m)
        jacobian[a][m] += slopes[i][a] * mesh.points[3 * mesh.nodes[cell * n + i] + m];
    }
    double d[8][4];
    for (int k = 0; k < 3 * n; ++k) {
      std::array<Point, 3> replaced = jacobian;
      for (int a = 0; a < 3; ++a) replaced[a][k % 3] = slopes[k / 3][a];
      d[k / 3][0] = Phi(n, k / 3, p);
      d[k / 3][k % 3 + 1] = Determinant(replaced) / Determinant(jacobian);
    }
    const double weight = Determinant(jacobian) / (n == 4 ? 24 : n == 6 ? 6 : 1);
    sums.volume += weight;
    for (int k = 0; k < 4 * n; ++k) {
      const int i = k / 4, a = k % 4;
      sums.load[i] += weight * coefficients[16 + a] * d[i][a];
      for (int l = 0; l < 4 * n; ++l)
        sums.matrix[i * n + l / 4] +=
            weight * coefficients[4 * a + l % 4] * d[i][a] * d[l / 4][l % 4];
    }
  }
  return sums;
}

}  // namespace hetd::test
