// How far the fluid cells are from the outlets, by a breadth-first search through cells' faces.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "kernels/lbm/mask.h"
#include "scheduler/operation/team.h"

namespace hetd::lbm {

// For each of `targets`, the number of cells on the shortest path to it from any of `sources`,
// or 0 if there is none. `flags` are those of the mask's cells, as Mask::FlagIndexOf has them.
absl::StatusOr<std::vector<int64_t>> PathLengths(const Mask& mask, const int32_t* flags,
                                                 int64_t pitch, absl::Span<const Cell> sources,
                                                 absl::Span<const Cell> targets,
                                                 scheduler::Team& team);

}  // namespace hetd::lbm
