// Matrices of springs between the nodes of a grid, which annihilate exactly the motions that
// multigrid is told of. The first layer is also tied to the ground.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <vector>

namespace hetd::test {

struct Springs {
  // With one unknown at each node, springs run along the axes. With three they make a braced truss.
  Springs(std::array<int, 3> edges, int unknowns, double ground = 1) {
    for (int node = 0; node < edges[0] * edges[1] * edges[2]; ++node) {
      const std::array<int, 3> at = {node % edges[0], node / edges[0] % edges[1],
                                     node / edges[0] / edges[1]};
      points.insert(points.end(), at.begin(), at.end());
      for (int r = 0; r < unknowns; ++r) {
        std::map<int32_t, double> row = {{node * unknowns + r, at[2] == 0 ? ground : 0}};
        for (int k = 0; k < 27; ++k) {
          const std::array<int, 3> step = {k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1};
          int length = 0;
          for (int axis = 0; axis < 3; ++axis) {
            const int to = at[axis] + step[axis];
            length += to < 0 || to >= edges[axis] ? 3 : std::abs(step[axis]);
          }
          if (length == 0 || length > (unknowns == 1 ? 1 : 2)) continue;
          const int other = node + step[0] + edges[0] * (step[1] + edges[1] * step[2]);
          for (int c = 0; c < unknowns; ++c) {
            const double stiffness =
                (1 + (node + other) % 4 / 4.0) * (unknowns == 1 ? 1 : step[r] * step[c]);
            row[node * unknowns + c] += stiffness;
            row[other * unknowns + c] -= stiffness;
          }
        }
        for (const auto& [column, value] : row) {
          columns.push_back(column);
          values.push_back(value);
        }
        starts.push_back(std::ssize(values));
      }
    }
  }

  int64_t rows() const { return std::ssize(starts) - 1; }

  std::vector<double> Times(const std::vector<double>& x) const {
    std::vector<double> y(rows());
    for (int64_t row = 0; row < rows(); ++row) {
      for (int64_t at = starts[row]; at < starts[row + 1]; ++at)
        y[row] += values[at] * x[columns[at]];
    }
    return y;
  }

  // A displacement with both a smooth part and a rough one.
  std::vector<double> Wave() const {
    std::vector<double> x(rows());
    for (int64_t i = 0; i < rows(); ++i) x[i] = 1.0 * i / rows() + 0.1 * std::cos(1.0 * i * i);
    return x;
  }

  std::vector<int64_t> starts = {0};
  std::vector<int32_t> columns;
  std::vector<double> values, points;
};

}  // namespace hetd::test
