// A place where fluid enters or leaves a vessel, in lattice units.
#pragma once

#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "client/flow/cells.h"
#include "client/flow/outline.h"
#include "hetd/flow/settings.h"

namespace hetd::flow {

// It lies on a side of the box, or is a cap of the surface, or is a plane that cuts the fluid.
struct Opening {
  bool is_on_side() const { return side >= 0; }
  double diameter() const {
    return std::sqrt(4 * area / std::numbers::pi);
  }  // Of a circle as large.

  int side = -1;
  std::vector<Cell> cells;  // The fluid that touches it, sorted.
  Vector3 centre = {};
  Vector3 normal = {};  // Into the fluid. An inflow follows it.
  double area = 0;
  std::optional<Outline> outline{};  // Unless it is on a side.
  std::vector<int> triangles{};      // Of its cap, if it has one.
  const OpeningSettings* given = nullptr;
  bool is_inlet = false;
};

}  // namespace hetd::flow
