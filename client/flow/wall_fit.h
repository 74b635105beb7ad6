// The slope of the velocity at a wall, where a pulse has made its layer only a few cells thick.
#pragma once

#include <vector>

#include "client/flow/cells.h"
#include "client/flow/wall_shear.h"

namespace hetd::flow {

// Fits a polynomial to the fluid up to 6 cells from the wall, by least squares: quartic along the
// normal, and quadratic across it. It is free at the wall, since the lattice slips there in
// proportion to the profile's curvature. Empty if there are too few cells.
std::vector<WallPoint::Term> FitSlope(const WallPoint& point, const Mask& mask);

}  // namespace hetd::flow
