// Some of the cells of a box, kept as runs. Its memory follows its surface, and not the box.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/lattice_model.h"

namespace hetd::lbm {

// An order of a box's cells. These are the axes that count the cells of a row, the rows of a layer
// and the layers.
struct Axes {
  static constexpr Axes OfBox(int dimensions) {
    return dimensions == 3 ? Axes{0, 1, 2} : Axes{0, 2, 1};
  }
  // Runs go along x, unless the layers do.
  static constexpr Axes WithLayersAlong(int dimensions, int axis) {
    return axis == 0 ? Axes{1, 2, 0} : OfBox(axis == 2 ? dimensions : 2);
  }

  bool operator==(const Axes&) const = default;
  Cell Order(const Cell& cell) const { return {cell[along], cell[row], cell[layer]}; }
  Cell CellOf(const Cell& ordered) const {
    Cell cell;
    cell[along] = ordered[0];
    cell[row] = ordered[1];
    cell[layer] = ordered[2];
    return cell;
  }

  int along = 0, row = 1, layer = 2;
};

// i32. Neighbouring cells of one row.
struct RunRecord {
  auto operator<=>(const RunRecord&) const = default;
  int32_t end() const { return first + length; }

  int32_t layer, row, first, length;
};

// Its cells are numbered in the order of its axes. Immutable, and so thread-safe.
class CellSet {
 public:
  static constexpr int64_t kAbsent = -1;

  // Refuses runs that are empty, out of order, overlapping or outside the box. Joins those that
  // touch.
  static absl::StatusOr<CellSet> Create(const Cell& extent, Axes axes,
                                        absl::Span<const RunRecord> given);

  // The same cells in another order.
  CellSet Reordered(Axes axes) const;

  const Cell& extent() const { return extent_; }
  Axes axes() const { return axes_; }
  int64_t size() const { return first_cell_.back(); }
  int64_t layers() const { return extent_[axes_.layer]; }
  const std::vector<RunRecord>& runs() const { return runs_; }

  // Each takes one past the last too.
  int64_t FirstCellOfRun(int64_t run) const { return first_cell_[run]; }
  int64_t FirstRunOfLayer(int64_t layer) const { return first_run_[layers_[layer].first_row]; }
  int64_t FirstCellOfLayer(int64_t layer) const { return first_cell_[FirstRunOfLayer(layer)]; }

  // The first of a row's runs, and one past its last. The row may lie outside the box.
  std::array<int64_t, 2> RunsOfRow(int64_t row, int64_t layer) const {
    if (layer < 0 || layer >= layers()) return {};
    const int64_t at = layers_[layer].first_row + row - layers_[layer].lowest_row;
    if (at < layers_[layer].first_row || at >= layers_[layer + 1].first_row) return {};
    return {first_run_[at], first_run_[at + 1]};
  }

  // Its number, or kAbsent. The cell may lie outside the box.
  int64_t IndexOf(const Cell& cell) const {
    const auto [along, row, layer] = axes_.Order(cell);
    auto [run, end] = RunsOfRow(row, layer);
    if (run == end) return kAbsent;
    while (end - run > 1) {
      const int64_t middle = (run + end) / 2;
      (runs_[middle].first <= along ? run : end) = middle;
    }
    const int64_t place = along - runs_[run].first;
    return place >= 0 && place < runs_[run].length ? first_cell_[run] + place : kAbsent;
  }
  Cell CellAt(int64_t index) const;

  // Calls visit(cell) on each, in order.
  void ForEach(const auto& visit) const {
    for (const RunRecord& run : runs_) {
      for (int64_t at = run.first; at < run.end(); ++at)
        visit(axes_.CellOf({at, run.row, run.layer}));
    }
  }

 private:
  // A layer lists the rows from its lowest to its highest that have cells.
  struct Layer {
    int64_t first_row;  // In `first_run_`.
    int64_t lowest_row;
  };

  CellSet(const Cell& extent, Axes axes, std::vector<RunRecord> runs);

  Cell extent_;
  Axes axes_;
  std::vector<RunRecord> runs_;
  // Each of these has an entry for the end too.
  std::vector<int64_t> first_cell_;  // By run.
  std::vector<int64_t> first_run_;   // By listed row.
  std::vector<Layer> layers_;
};

}  // namespace hetd::lbm
