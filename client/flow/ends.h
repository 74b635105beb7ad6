// The ends of a vessel's surface, at any angle: its open rims and its flat caps.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/flow/cells.h"
#include "client/flow/patches.h"

namespace hetd::flow {

struct End {
  enum class Kind : uint8_t {
    kOpening,
    // These are in doubt.
    kOddHole,  // Too large for a flaw in the wall, and unlike the cut end of a tube.
    kRounded,  // Flat, but with no sharp edge.
    kClipped,  // Partly outside the box.
    kTiny,     // The cells are too coarse for it.
    // These are walls.
    kFlaw,     // A hole that is small, but covers some cells.
    kFlatWall  // One of a duct's.
  };

  Kind kind;
  Patch patch;  // Its normal points into the fluid.
};

// Leaves out all that is plainly wall, or lies within the fluid or outside the box. `width` is the
// vessel's typical diameter, in cells.
std::vector<End> FindEnds(const ClosedMesh& mesh, const Mask& mask, double width);

// The share of a patch behind which there is fluid, at this height along its normal.
double FluidShare(const Patch& patch, const ClosedMesh& mesh, const Mask& mask, double height);

}  // namespace hetd::flow
