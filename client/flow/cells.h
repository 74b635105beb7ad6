// Arithmetic on cells and vectors, and on arrays with a value for each cell and x running fastest.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "base/vector3.h"
#include "hetd/geometry.h"

namespace hetd::flow {

using space::Bounds, space::Cross, space::Dot, space::Length;

// a + scale b
template <typename T>
std::array<T, 3> Moved(const std::array<T, 3>& a, const auto& b, auto scale) {
  return {a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]};
}
inline Vector3 Scaled(const Vector3& a, double scale) { return Moved(Vector3(), a, scale); }

inline Vector3 CentreOf(const Cell& cell) { return Moved(Vector3{0.5, 0.5, 0.5}, cell, 1.0); }

// The step that leaves the box through a side.
inline Cell Outward(int side) {
  Cell step = {};
  step[side / 2] = side % 2 == 0 ? -1 : 1;
  return step;
}

// Calls visit(cell, weight) on the eight cells whose centres surround `point`.
void ForEachNeighbour(const Vector3& point, const auto& visit) {
  for (int corner = 0; corner < 8; ++corner) {
    Cell cell;
    double weight = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const double at = std::floor(point[axis] - 0.5) + (corner >> axis & 1);
      cell[axis] = static_cast<int64_t>(at);
      weight *= 1 - std::abs(point[axis] - 0.5 - at);
    }
    visit(cell, weight);
  }
}

struct Block {
  int64_t cells() const { return extent[0] * extent[1] * extent[2]; }
  int64_t IndexOf(const Cell& cell) const {
    return cell[0] + extent[0] * (cell[1] + extent[1] * cell[2]);
  }
  Cell CellAt(int64_t index) const {
    return {index % extent[0], index / extent[0] % extent[1], index / extent[0] / extent[1]};
  }
  bool Has(const Cell& cell) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (cell[axis] < 0 || cell[axis] >= extent[axis]) return false;
    }
    return true;
  }
  void ForEach(const auto& visit) const {
    for (int64_t z = 0; z < extent[2]; ++z) {
      for (int64_t y = 0; y < extent[1]; ++y) {
        for (int64_t x = 0; x < extent[0]; ++x) visit(Cell{x, y, z});
      }
    }
  }

  Cell extent;
};

// A view of Geometry::solid and of its cuts, which are sorted and listed from both ends.
struct Mask : Block {
  bool IsFluid(const Cell& cell) const {
    return Has(cell) && (solid.empty() || solid[IndexOf(cell)] == 0);
  }
  // Whether fluid passes from a fluid cell to `cell + step`.
  bool IsOpen(const Cell& cell, const Cell& step) const {
    return IsFluid(Moved(cell, step, 1)) && !std::ranges::binary_search(cuts, Cut{cell, step});
  }

  const std::vector<uint8_t>& solid;
  const std::vector<Cut>& cuts;
};

}  // namespace hetd::flow
