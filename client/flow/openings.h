// All of a vessel's openings: those that are found, with what the case file says of them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/flow/case.h"
#include "client/flow/opening.h"
#include "client/flow/voxels.h"

namespace hetd::flow {

// In the order of their numbers. Refuses an end that is in doubt, and names it. An opening that the
// settings add cuts off some of the case's fluid. `width` is the vessel's typical diameter, in
// cells.
absl::StatusOr<std::vector<Opening>> FindOpenings(const Settings& settings, const Voxels& voxels,
                                                  const Grid& grid, double width, Case& flow);

// The end of a message, with the lines of a case file that make an opening a wall.
std::string HowToClose(const Opening& opening, const Grid& grid);

}  // namespace hetd::flow
