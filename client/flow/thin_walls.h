// The parts of a surface that lie between the centres of fluid cells, and so make no cell solid.
#pragma once

#include <cstdint>
#include <string>

#include "client/flow/case.h"
#include "client/flow/voxels.h"

namespace hetd::flow {

enum class FluidSide : uint8_t { kOutside, kInside };

// Cuts each link between fluid cells that crosses the wall, and warns of each body in the file at
// `path` that leaves no trace on the lattice. The solid cells must be there already.
void CutThinWalls(const Voxels& voxels, FluidSide side, const std::string& path, const Grid& grid,
                  Case& flow);

}  // namespace hetd::flow
