// Integration of one block of cells, as tasks that the run's devices share.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "base/fem/element.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/placement/machine.h"

namespace hetd::fem {

// The operands of `integrate` or of `integrate_by_set`, which have passed its checks.
struct CellTiles {
  const Element* element;
  scheduler::Tile matrices, loads, volumes, points, cells, coefficients;
  std::optional<scheduler::Tile> sets = {};
};

constexpr double IntegrationFlops(double nodes, double cells) {
  return cells * nodes * (250 + nodes * (50 + 7 * nodes));
}

// The kernels index with 32 bits.
absl::Status CheckCounts(int64_t coordinates, int64_t cells_or_sets);
// That, and that there is such a cell.
absl::Status CheckCells(int64_t dimension, int64_t nodes, int64_t points, int64_t cells_or_sets);

// The tiles may be part of a request for `request_cells`. A large request tunes the kernel first.
scheduler::TaskStream IntegrateInBatches(CellTiles tiles, int64_t request_cells,
                                         scheduler::Machine machine);

struct BadCell {
  int64_t index;
  bool has_stray_index;  // Otherwise it is tangled or flat.
};

// The first cell that could not be integrated. The volumes must be current on the host.
std::optional<BadCell> FindBadCell(const scheduler::Tile& volumes);

}  // namespace hetd::fem
