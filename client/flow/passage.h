// The way through a vessel, as far as the time step depends on it. All is in cells.
#pragma once

#include <cstdint>
#include <vector>

#include "client/flow/opening.h"

namespace hetd::flow {

// About the least cross-section on the way from one opening to the nearest outlet.
int64_t NarrowestSection(const Mask& mask, const std::vector<Opening>& openings, int64_t from);

// The openings that are in other pieces of the fluid than any inlet.
std::vector<int64_t> StrandedOpenings(const Mask& mask, const std::vector<Opening>& openings);

// How far the fluid is from the outlets.
struct Passage {
  double length;  // The farthest, along the vessel.
  // Of a straight pipe that rings at least as slowly. A chamber behind a narrowing makes it longer.
  double acoustic_length;
  // Poiseuille's, for a viscosity of 1, from the inlet to the outlets. Branches make it too low.
  double resistance;
};
Passage MeasurePassage(const Mask& mask, const std::vector<Opening>& openings, int64_t inlet);

}  // namespace hetd::flow
