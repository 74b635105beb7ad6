// How the executor stores a lattice. Clients see only the populations: see base/lattice_arrays.h.
//
// There is one copy of the populations, streamed in place by the AA pattern (Bailey et al., 2009).
// Between passes, slot k of a cell holds its post-collision population k. Steps go in pairs:
//
//   streaming  Population k comes from slot k of the cell at x − cₖ. After the collision the
//              opposite population goes to that same place, so no two cells share a slot.
//   local      Each cell now finds population k in its own opposite slot, and after the collision
//              puts each population in its own slot again.
//
// A link that a wall blocks uses the cell's own opposite slot in both, which is halfway
// bounce-back. For a step that is left over, the streaming step only swaps and does not collide.
//
// A lattice is a full box, or is sparse and stores only its fluid: see sparse_index.h.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_join.h"
#include "base/lattice_arrays.h"
#include "base/lattice_model.h"
#include "scheduler/device/element_type.h"

namespace hetd::lbm {

constexpr int DimensionsOf(int directions) { return directions == 9 ? 2 : 3; }

// A bit for each direction that goes up `axis`.
constexpr int32_t Upward(int directions, int axis) {
  int32_t bits = 0;
  for (int k = 0; k < directions; ++k) {
    if (DirectionsOf(DimensionsOf(directions))[k][axis] > 0) bits |= 1 << k;
  }
  return bits;
}

// Calls X(name, value) on each constant by which moments.cl knows the directions and the weights.
#define HETD_LBM_CONSTANTS(X, directions)                             \
  X(kDirections, directions)                                          \
  X(kDimensions, DimensionsOf(directions))                            \
  X(kPlanes, DimensionsOf(directions) == 2 ? 1 : 3)                   \
  X(kUpX, Upward(directions, 0))                                      \
  X(kUpY, Upward(directions, 1))                                      \
  X(kUpZ, Upward(directions, 2))                                      \
  X(kInverseAxisWeight, InverseWeightOf(DimensionsOf(directions), 1)) \
  X(kInverseDiagonalWeight, InverseWeightOf(DimensionsOf(directions), directions - 1))
// The X for a class that includes it.
#define HETD_LBM_MEMBER(name, value) static constexpr int name = value;

// A cell's flags have bit k set if population k comes from a wall. A solid cell's are kSolid alone.
inline constexpr int32_t kSolid = 1;

// A slip wall is a side of the box, and has no links.
enum LinkKind : int32_t { kWall, kInlet, kOutlet, kSlip };

// Of the fields of Link::rule, whose lowest bits are the direction. The flags are a Surface's.
inline constexpr int kKeepsShear = 32, kStabilisesBackflow = 64, kHoldsPressure = 128;
inline constexpr int kKindShift = 8, kSurfaceShift = 16;

// A blocked link that needs more than halfway bounce-back from a wall at rest. Links are sorted by
// layer, row and x, and a cell's outlets come before its other links. links.cl reads them as ints.
// In a sparse lattice, `x` is the cell's number in its layer, and `row` that of its chunk.
struct Link {
  static Link Of(Axes axes, const Cell& cell, int direction, LinkKind kind, int surface) {
    const auto [x, row, layer] = axes.Order(cell);
    return {static_cast<int32_t>(x), static_cast<int32_t>(row), static_cast<int32_t>(layer),
            direction | kind << kKindShift | surface << kSurfaceShift};
  }

  Cell cell(Axes axes) const { return axes.CellOf({x, row, layer}); }
  // Of the population that enters the cell.
  int direction() const { return rule & (kKeepsShear - 1); }
  LinkKind kind() const { return static_cast<LinkKind>(rule >> kKindShift & 255); }
  int surface() const { return rule >> kSurfaceShift; }
  bool SharesCellWith(const Link& other) const {
    return x == other.x && row == other.row && layer == other.layer;
  }

  int32_t x;
  int32_t row;
  int32_t layer;
  int32_t rule;
};
inline constexpr int kLinkInts = kRowsOf<Link, int32_t>;

// Each link has these reals too. A step sets the last two.
enum LinkValue : int32_t {
  kDistance,  // To the wall, as a fraction of the link.
  kAmount,    // What the wall's motion adds, 6 w c·u; or an outlet's density.
  kOutgoing,  // The population that went towards the wall.
  kIncoming,  // The one that came back.
  kLinkValues
};

// Of one layer, which is a column of the populations, the flags or the fields. In the flags, each
// row has one line of `pitch` elements, whose padding counts as solid. A sparse lattice's
// layers differ, and its shape is that of a single row with their mean number of cells.
struct Shape {
  static constexpr Shape Of(scheduler::ElementType type, int dimensions, const Cell& extent) {
    return {type, static_cast<int>(DirectionsOf(dimensions).size()), extent[0],
            dimensions == 3 ? extent[1] : 1};
  }

  int dimensions() const { return DimensionsOf(directions); }
  PopulationLayout layout() const { return {SizeOf(type), directions, width, rows}; }
  int64_t pitch() const { return layout().pitch(); }
  int64_t populations_in_layer() const { return layout().layer_size(); }
  int64_t flags_in_layer() const { return rows * pitch(); }
  int64_t cells_in_layer() const { return rows * width; }
  int64_t fields_in_layer() const { return (1 + dimensions()) * cells_in_layer(); }
  double FlopsOf(int64_t layers, int64_t steps) const {
    return 10.0 * directions * static_cast<double>(cells_in_layer() * layers) *
           static_cast<double>(steps);
  }

  scheduler::ElementType type;
  int directions;
  int64_t width;
  int64_t rows;
  // A bit for each slip wall: the low and the high side along x, across the rows and across the
  // layers.
  int32_t slips = 0;
  bool is_sparse = false;
};

// Layers, rows or links. Layers and rows count round a ring, so `end` may pass their extent.
struct Range {
  bool Has(int64_t index) const { return first <= index && index < end; }
  int64_t size() const { return end - first; }

  int64_t first = 0;
  int64_t end = 0;
};

// For messages: "3, 4" or "3, 4, 5".
inline std::string CellName(int dimensions, const Cell& cell) {
  return absl::StrJoin(cell.begin(), cell.begin() + dimensions, ", ");
}

}  // namespace hetd::lbm
