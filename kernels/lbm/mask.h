// A box of cells, each solid or fluid, whose sides may be periodic. A lattice stores them all, or
// only the fluid, and either way numbers them run after run.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "base/cell_set.h"
#include "base/lattice_model.h"
#include "kernels/lbm/layout.h"

namespace hetd::lbm {

// Stored cells that follow each other along Axes::along. In a full box it is a whole row.
struct Run {
  Cell start;
  int64_t length;
  int64_t first;  // The number of the cell at `start`.
};

struct Mask {
  // Those that are stored.
  int64_t cells() const { return fluid != nullptr ? fluid->size() : extent[0] * rows(); }
  // The box's rows run along x, and are numbered with y running faster than z.
  int64_t rows() const { return extent[1] * extent[2]; }
  Cell RowStart(int64_t row) const { return {0, row % extent[1], row / extent[1]}; }
  int64_t IndexOf(const Cell& cell) const {
    if (fluid != nullptr) return fluid->IndexOf(cell);
    return cell[0] + extent[0] * (cell[1] + extent[1] * cell[2]);
  }
  bool IsSolid(const Cell& cell) const {
    if (fluid != nullptr) return fluid->IndexOf(cell) == CellSet::kAbsent;
    return solid != nullptr && solid[IndexOf(cell)] != 0;
  }
  // A full box's flags have `pitch` for each row, and other flags have no gaps.
  int64_t FlagIndexOf(const Cell& cell, int64_t pitch) const {
    return fluid != nullptr ? IndexOf(cell) : (cell[1] + extent[1] * cell[2]) * pitch + cell[0];
  }

  Run RunAt(int64_t number) const;
  // Requires `fluid`. Calls visit(some of a run's cells, the number of the first one's source) on
  // each stretch that takes population k from consecutive fluid cells.
  void ForEachSource(const Run& run, int k, absl::FunctionRef<void(Range, int64_t)> visit) const;

  // The coordinate within the box that `at` stands for. There is none beyond a closed side.
  std::optional<int64_t> Wrap(int axis, int64_t at) const {
    if (at >= 0 && at < extent[axis]) return at;
    if (!is_periodic[axis]) return std::nullopt;
    return (at % extent[axis] + extent[axis]) % extent[axis];
  }
  std::optional<Cell> Wrap(Cell cell) const {
    for (int axis = 0; axis < 3; ++axis) {
      const std::optional<int64_t> at = Wrap(axis, cell[axis]);
      if (!at) return std::nullopt;
      cell[axis] = *at;
    }
    return cell;
  }
  std::optional<Cell> Neighbour(const Cell& cell, const Cell& step) const {
    return Wrap({cell[0] + step[0], cell[1] + step[1], cell[2] + step[2]});
  }

  // Work on the box is shared in blocks of this many rows.
  int64_t rows_in_block() const { return std::max<int64_t>((1 << 14) / extent[0], 1); }
  // With `fluid`, a block is a layer.
  int64_t blocks() const;
  Range RunsOfBlock(int64_t block) const;

  int dimensions = 2;
  Cell extent = {1, 1, 1};
  std::array<bool, 3> is_periodic = {};
  Axes axes;
  // At most one of these is set, and neither is owned. With neither, all cells are fluid.
  const uint8_t* solid = nullptr;  // 0 or 1 for each cell.
  const CellSet* fluid = nullptr;
};

}  // namespace hetd::lbm
