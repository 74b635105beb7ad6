// Turns a geometry into what the executor steps with: a word for each cell, and a table of the
// links that need more than halfway bounce-back. docs/lattice-sdk.md gives both formats.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/lattice.h"

namespace hetd::internal {

struct SpecialLink {
  static constexpr int kKindShift = 8, kSurfaceShift = 16, kMaxSurfaces = 1 << 15;

  Cell cell;
  int direction;  // That of the population that enters the cell.
  int surface;
  double distance;
  double amount;
  double speed;  // Of the surface there.
};

struct LinkedGeometry {
  std::vector<SpecialLink> links;  // In the table's order.
  int64_t fluid_cells = 0;
  int64_t wall_faces = 0;  // Of fluid cells. Those of inlets and outlets count too.
  double fastest = 0;      // Of the walls, and of the inlets at their waveform's peak.
  int64_t passage = 0;     // The most cells from an inlet to its nearest outlet.
};

inline constexpr int32_t kSolidWord = 1;

// Says what is wrong with a geometry that cannot be linked.
absl::Status CheckGeometry(const LatticeSpec& spec, const Geometry& geometry);

// Sets `words`, in which each row of cells takes `pitch`.
absl::StatusOr<LinkedGeometry> LinkGeometry(const LatticeSpec& spec, const Geometry& geometry,
                                            int32_t* words, int64_t pitch);

}  // namespace hetd::internal
