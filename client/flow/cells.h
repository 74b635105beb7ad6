// Arithmetic on cells and vectors, and on arrays with a value for each cell and x running fastest.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "base/cell_set.h"
#include "base/vector3.h"
#include "hetd/geometry.h"

namespace hetd::flow {

using lbm::CellSet;
using space::Bounds, space::Minus, space::Cross, space::Dot, space::Length;

// a + scale b
template <typename T>
std::array<T, 3> Moved(const std::array<T, 3>& a, const auto& b, auto scale) {
  return {a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]};
}
inline Vector3 Scaled(const Vector3& a, double scale) { return Moved(Vector3(), a, scale); }

inline Vector3 Unit(const Vector3& a) { return Scaled(a, 1 / Length(a)); }
// Some vector of length 1 at right angles to one.
inline Vector3 Across(const Vector3& unit) {
  return Unit(Cross(unit, std::abs(unit[0]) < 0.5 ? Vector3{1, 0, 0} : Vector3{0, 1, 0}));
}

inline Cell CellAround(const Vector3& point) {
  const auto whole = [](double x) {
    return static_cast<int64_t>(std::clamp(std::floor(x), -1e18, 1e18));
  };
  return {whole(point[0]), whole(point[1]), whole(point[2])};
}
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

// Calls visit(a point, the area that it stands for) on points of a triangle, about `spacing` apart.
// They lie in rows along its shortest side, so that a sliver has few.
void ForEachSampleOf(std::array<Vector3, 3> corners, double spacing, const auto& visit) {
  const auto side = [&](int from, int to) { return Minus(corners[to], corners[from]); };
  for (int turn = 0;
       turn < 2 && Length(side(1, 2)) > std::min(Length(side(0, 1)), Length(side(0, 2))); ++turn)
    std::ranges::rotate(corners, corners.begin() + 1);
  const double area = Length(Cross(side(0, 1), side(0, 2))) / 2;
  const auto count = [&](double length) {
    return static_cast<int>(std::clamp(length / spacing, 0.0, 1e5)) + 1;
  };
  const int rows = count(Length(side(0, 1)));
  for (int row = 0; row < rows; ++row) {
    const double part = (row + 1.0 / (3 * row + 1.5) / 4 + 0.5) / rows;  // The row's centroid.
    const int points = count(part * Length(side(1, 2)));
    for (int i = 0; i < points; ++i) {
      visit(Moved(Moved(corners[0], side(0, 1), part), side(1, 2), part * (i + 0.5) / points),
            area * (2 * row + 1) / rows / rows / points);
    }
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

// Calls visit on a cell and the 26 round it.
void ForEachAround(const Cell& cell, const auto& visit) {
  Block{{3, 3, 3}}.ForEach([&](const Cell& at) {
    visit(Cell{cell[0] + at[0] - 1, cell[1] + at[1] - 1, cell[2] + at[2] - 1});
  });
}

// A view of Geometry::solid or a vessel's fluid, and of the cuts, which are sorted and listed from
// both ends.
struct Mask : Block {
  bool IsFluid(const Cell& cell) const {
    if (fluid != nullptr) return fluid->IndexOf(cell) != CellSet::kAbsent;
    return Has(cell) && (solid.empty() || solid[IndexOf(cell)] == 0);
  }
  // Whether fluid passes from a fluid cell to `cell + step`.
  bool IsOpen(const Cell& cell, const Cell& step) const {
    return IsFluid(Moved(cell, step, 1)) && !std::ranges::binary_search(cuts, Cut{cell, step});
  }

  const std::vector<uint8_t>& solid;
  const std::vector<Cut>& cuts;
  const CellSet* fluid = nullptr;  // A vessel's, in the order of z, y and x.
};

}  // namespace hetd::flow
