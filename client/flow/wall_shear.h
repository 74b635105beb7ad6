// The shear stress on a curved wall.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "client/flow/cells.h"
#include "client/flow/router.h"
#include "hetd/lattice.h"

namespace hetd::flow {

// The piece of wall that is nearest to a fluid cell.
struct WallPoint {
  // A wall has a hundred of these for each of its cells, so they are small.
  struct Term {
    static constexpr double kUnit = 1.0 / 8192;

    Cell offset() const { return {x, y, z}; }  // From `cell`.

    int32_t x : 5, y : 5, z : 5;
    int32_t factor : 17;  // In kUnit.
  };

  Cell cell;
  Vector3 place;   // Where the slope is taken. Next to an oblique opening it lies further in.
  Vector3 normal;  // Into the fluid.
  // If there are any, the slope of the velocity is this sum over cells: see wall_fit.h.
  std::vector<Term> slope;
};

// One for each cell that has a link to the wall, in the cells' order. With `has_thin_layer`, as in
// a pulse, their slopes are fitted.
std::vector<WallPoint> FindWall(const Mask& mask, const Router& router, bool has_thin_layer);

// The derivative of the tangential velocity along the normal.
Vector3 ShearRate(const WallPoint& point, const Mask& mask, const FlowField& field);

}  // namespace hetd::flow
