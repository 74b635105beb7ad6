// Oblique walls that are drawn one cell thick in a mask. Their cells touch only at corners, and a
// diagonal link would pass between them.
#pragma once

#include <vector>

#include "hetd/lattice.h"

namespace hetd::internal {

// The links that pass between two cells of such a wall. Cells that are merely scattered, as in a
// porous sample, keep their links, as the method prescribes.
std::vector<Cut> CutsAlongLines(const LatticeSpec& spec, const Geometry& geometry);

}  // namespace hetd::internal
