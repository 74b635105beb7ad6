// Turns a geometry into what a lattice steps with: flags for each cell, and the links that need
// more than halfway bounce-back. No result depends on the number of cores.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/lattice_arrays.h"
#include "kernels/lbm/geometry.h"
#include "kernels/lbm/layout.h"
#include "scheduler/operation/team.h"

namespace hetd::lbm {

struct BuiltLink {
  Link link;
  double distance;  // As kDistance and kAmount in LinkValue.
  double amount;
  double speed;  // Of the surface there.
};

// What the client is told, for its reports and warnings.
struct Summary {
  int64_t fluid_cells = 0;
  int64_t wall_faces = 0;   // Of fluid cells. Those at inlets and outlets count too.
  double max_speed = 0;     // Of the walls, and of the inlets at their waveform's peak.
  int64_t path_length = 0;  // The most cells from an inlet to its nearest outlet.
};

struct BuiltLinks {
  std::vector<std::vector<BuiltLink>> blocks;  // By the mask's blocks, and in the table's order.
  Summary summary;
};

// Sets `flags`, as Mask::FlagIndexOf has them. `boundary` has a record for each listed
// crossing, and each is read only once. Refuses a geometry in which an inlet reaches no outlet.
absl::StatusOr<BuiltLinks> BuildLinks(const Geometry& geometry,
                                      absl::Span<const BoundaryRecord> boundary,
                                      double waveform_peak, int32_t* flags, int64_t pitch,
                                      scheduler::Team& team);

}  // namespace hetd::lbm
