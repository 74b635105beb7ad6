// Where a vessel meets the sides of its box.
#pragma once

#include <array>
#include <vector>

#include "client/flow/opening.h"
#include "client/flow/voxels.h"

namespace hetd::flow {

// Those where the vessel runs on through a side, or ends flat on it. A wall that only grazes a side
// is none. They are in the order of the sides.
std::vector<Opening> FindSideOpenings(const Mask& mask, const Voxels& voxels);

// The four that stay within a side's layer.
std::array<Cell, 4> StepsAlong(int side);

}  // namespace hetd::flow
