// The arrays that a lattice's client and its executor both touch: the populations, which users'
// kernels index, and the plain tables that the lattice operations take and give.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/cell_set.h"
#include "base/lattice_model.h"

namespace hetd::lbm {

// A column of the populations' buffer is a layer: one z in three dimensions, and one y, as a single
// row, in two. A row has a line of `pitch()` elements for each direction.
struct PopulationLayout {
  // Lines start on cache lines.
  constexpr int64_t alignment() const { return 64 / element_bytes; }
  // A line has room for a ghost cell after its own last cell and before the next line's first.
  constexpr int64_t pitch() const {
    return (width + 2 + alignment() - 1) / alignment() * alignment();
  }
  constexpr int64_t layer_size() const { return rows * directions * pitch() + alignment(); }

  int64_t element_bytes;
  int64_t directions;
  int64_t width;
  int64_t rows;  // In a layer.
};

// The populations of a lattice that stores only its fluid, in columns of kChunk. A layer has a line
// for each direction, with the layer's cells in order, between two spare columns. Only the SDK and
// the executor know this layout.
class SparseLayout {
 public:
  // The cells that a step takes together.
  static constexpr int64_t kChunk = 16;

  // `cells` must outlive it.
  SparseLayout(const CellSet& cells, int64_t directions)
      : cells_(&cells), starts_(cells.layers() + 1) {
    for (int64_t layer = 0; layer < cells.layers(); ++layer)
      starts_[layer + 1] = starts_[layer] + directions * Pitch(layer) + 2 * kChunk;
  }

  // An odd number of columns, so that the lines fall on different sets of the cache.
  int64_t Pitch(int64_t layer) const {
    const int64_t count = cells_->FirstCellOfLayer(layer + 1) - cells_->FirstCellOfLayer(layer);
    return ((count + kChunk - 1) / kChunk | 1) * kChunk;
  }
  // Also of the layer past the last.
  int64_t Start(int64_t layer) const { return starts_[layer]; }
  // Of population k of the cell with that number, which lies in that layer.
  int64_t PlaceOf(int64_t layer, int64_t cell, int64_t k) const {
    return starts_[layer] + kChunk + k * Pitch(layer) + cell - cells_->FirstCellOfLayer(layer);
  }
  int64_t columns() const { return starts_.back() / kChunk; }

 private:
  const CellSet* cells_;
  std::vector<int64_t> starts_;
};

// Each of the records below is one column of a table, and all its members are of the table's type.

// f64. The flags are set if they are not 0.
struct SurfaceRecord {
  double kind;  // 0 for a wall, 1 for an inlet, 2 for an outlet and 3 for a slip wall.
  Vector3 velocity;
  double density;
  double has_flow_rate;
  double flow_rate;
  double is_measured;
  double is_listed;  // "lbm_crossings" lists its crossings, and each needs a BoundaryRecord.
  // An outlet's Windkessel.
  double proximal_resistance, compliance, distal_resistance;
  double keeps_shear, stabilises_backflow, holds_pressure;  // As in hetd::Surface.
};

inline absl::Status CheckSurfaceCount(int64_t count) {
  constexpr int64_t kMaxSurfaces = 1 << 15;
  if (count >= 1 && count <= kMaxSurfaces) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a geometry has from 1 to ", kMaxSurfaces, " surfaces"));
}

// i64. A wall between `cell` and `cell + step`.
struct CutRecord {
  Cell cell;
  Cell step;
};

// i32. Where the link from a fluid cell towards `cell + step` meets a surface.
struct CrossingRecord {
  std::array<int32_t, 3> cell;
  std::array<int32_t, 3> step;
  int32_t side;  // The side of the box that it leaves through, or -1.
  int32_t surface;
  // 1 if the link towards `cell - step` is open. Only then can a wall be elsewhere than halfway.
  int32_t can_interpolate;
};

// f64. What the client says of one listed crossing.
struct BoundaryRecord {
  double surface;
  double distance;  // As a fraction of the link.
  double factor;    // Of the surface's velocity.
};

// f64. The flow in one cell.
struct FlowRecord {
  double density = 1;
  Vector3 velocity = {};
};

// f64. What one surface and the fluid exchanged in a step.
struct LoadRecord {
  Vector3 force;
  double inflow;
  double pressure;  // On an inlet or an outlet.
};

// f64. The state of one outlet's Windkessel: see kernels/lbm/circuit.h. After those of the surfaces
// comes one more, whose `pressure` is the level that the lattice's pressures count from.
struct CircuitRecord {
  double pressure;  // That the lattice has at the outlet.
  double damper;    // The pressure that it is drawn towards.
  double stored;    // The pressure in the compliance.
};

// f64. A shear-thinning fluid, whose viscosity at the shear rate γ is that of the lattice's tau
// times 1 + (ratio − 1) (1 + (time γ)^a)^((n − 1) / a).
struct RheologyRecord {
  double ratio, time, a, n;
};

// The rows of a table of `Record`s, whose elements are `Element`s.
template <typename Record, typename Element>
// NOLINTNEXTLINE(bugprone-sizeof-expression): a mask's record is a single element.
inline constexpr int64_t kRowsOf = sizeof(Record) / sizeof(Element);

}  // namespace hetd::lbm
