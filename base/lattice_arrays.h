// The arrays that a lattice's client and its executor both touch: the populations, which users'
// kernels index, and the plain tables that the lattice operations take and give.
#pragma once

#include <array>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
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

// Each of the records below is one column of a table, and all its members are of the table's type.

// f64. The flags are set if they are not 0.
struct SurfaceRecord {
  double kind;  // 0 for a wall, 1 for an inlet and 2 for an outlet.
  Vector3 velocity;
  double density;
  double has_flow_rate;
  double flow_rate;
  double is_measured;
  double is_listed;  // "lbm_crossings" lists its crossings, and each needs a BoundaryRecord.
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
};

// The rows of a table of `Record`s, whose elements are `Element`s.
template <typename Record, typename Element>
// NOLINTNEXTLINE(bugprone-sizeof-expression): a mask's record is a single element.
inline constexpr int64_t kRowsOf = sizeof(Record) / sizeof(Element);

}  // namespace hetd::lbm
