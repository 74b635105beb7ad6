// Where a vessel meets the faces of its box.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/flow/cells.h"
#include "client/flow/voxels.h"

namespace hetd::flow {

struct Opening {
  int side;
  std::vector<Cell> cells;  // In the layer at that side, sorted.
};

// Those where the vessel runs on through a face, or ends flat on it. A wall that only grazes a face
// is none.
std::vector<Opening> FindOpenings(const Mask& mask, const Voxels& voxels);

// About the least cross-section, in cells, on the way from one opening to the nearest other.
int64_t NarrowestSection(const Mask& mask, const std::vector<Opening>& openings, int64_t from);

// How far the fluid is from the outlets, in cells.
struct Passage {
  double length;  // The farthest, along the vessel.
  // Of a straight pipe that rings at least as slowly. A chamber behind a narrowing makes it longer.
  double acoustic_length;
};
Passage MeasurePassage(const Mask& mask, const std::vector<Opening>& openings, int64_t inlet);

// The speeds of fully developed flow through a duct with this cross-section, up to a factor.
absl::flat_hash_map<Cell, double> DevelopedProfile(const Opening& opening, const Voxels& voxels);

}  // namespace hetd::flow
