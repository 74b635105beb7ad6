// A flow as a picture with a pixel for each cell.
#pragma once

#include "client/flow/cells.h"
#include "client/formats/png.h"
#include "hetd/lattice.h"

namespace hetd::flow {

enum class Quantity : uint8_t { kSpeed, kVorticity };

// Shows the middle layer across the shortest axis, which is z if there is a tie. Solids are grey.
formats::Picture RenderSlice(Quantity quantity, const Mask& mask, const FlowField& field);

}  // namespace hetd::flow
