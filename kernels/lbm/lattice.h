// A lattice's directions, and how its buffers are laid out. docs/lattice-sdk.md gives the same to
// clients.
//
// There is one copy of the populations, streamed in place by the AA pattern (Bailey et al., 2009).
// At rest, slot k of a cell holds its post-collision population k. A pass takes two steps:
//
//   far   Population k comes from slot k of the cell at x − cₖ. After the collision the opposite
//         population goes to that same place, so no two cells share a slot.
//   near  Each cell now finds population k in its own opposite slot, and puts all back at rest.
//
// A link that a wall blocks uses the cell's own opposite slot in both, which is halfway
// bounce-back. A pass of one step has `swap` in place of `far`: it streams, and does not collide.
#pragma once

#include <array>
#include <cstdint>

#include "scheduler/device/element_type.h"

namespace hetd::lbm {

// Direction 0 is rest. Then come pairs of opposites, of which these are the first.
inline constexpr int kPairs2d[][3] = {{1, 0}, {0, 1}, {1, 1}, {1, -1}};
inline constexpr int kPairs3d[][3] = {{1, 0, 0}, {0, 1, 0},  {0, 0, 1},  {1, 1, 0}, {1, 0, 1},
                                      {0, 1, 1}, {1, -1, 0}, {1, 0, -1}, {0, 1, -1}};

// A bit for each direction that goes up `axis`.
constexpr int32_t Upward(int directions, int axis) {
  int32_t bits = 0;
  for (int pair = 0; pair < directions / 2; ++pair) {
    const int step = (directions == 9 ? kPairs2d : kPairs3d)[pair][axis];
    if (step != 0) bits |= 1 << (2 * pair + (step > 0 ? 1 : 2));
  }
  return bits;
}

// A cell's word has bit k set if population k comes from a wall. A solid cell's is kSolid alone.
inline constexpr int32_t kSolid = 1;

// A blocked link that needs more than halfway bounce-back from a wall at rest. They are sorted by
// layer, row and x, and a cell's outlets come before its other links.
struct Link {
  int32_t x;
  int32_t row;
  int32_t layer;
  int32_t rule;  // The direction that enters the cell, plus 256 times its kind. The rest is free.
};
enum LinkKind : int32_t { kWall, kInlet, kOutlet };

// Each link has these reals too. A step sets the last two.
enum LinkValue : int32_t {
  kDistance,  // To the wall, as a fraction of the link.
  kAmount,    // What the wall's motion adds, 6 w c·u; or an outlet's density.
  kLeft,      // The population that went towards the wall.
  kEntered,   // The one that came back.
  kLinkValues
};

// A layer is a buffer's column: one z in three dimensions, and one y, as a single row, in two. A
// row has a line of `pitch` elements for each direction, or one line of cells' words.
struct Shape {
  static constexpr int64_t kAlignment = 64;

  int dimensions() const { return directions == 9 ? 2 : 3; }
  int64_t aligned() const { return kAlignment / SizeOf(type); }
  // A line has room for a ghost after its own last cell and before the next line's first.
  int64_t pitch() const { return (width + 2 + aligned() - 1) / aligned() * aligned(); }
  int64_t populations_in_layer() const { return rows * directions * pitch() + aligned(); }
  int64_t words_in_layer() const { return rows * pitch(); }
  int64_t cells_in_layer() const { return rows * width; }

  scheduler::ElementType type;
  int directions;
  int64_t width;
  int64_t rows;
};

// The rates at which the parts of a pair that are even and odd in cₖ relax, and the body force.
struct Fluid {
  double even_rate = 1;
  double odd_rate = 1;
  std::array<double, 3> force = {};
};

}  // namespace hetd::lbm
