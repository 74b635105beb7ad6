// The walls, inlets and outlets of a lattice. All is in lattice units: cell (i, j, k) is the unit
// cube whose centre is (i + ½, j + ½, k + ½).
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace hetd {

// In two dimensions, the last component is 0.
using Cell = std::array<int64_t, 3>;
using Vector3 = std::array<double, 3>;

// What lies behind an outlet. With Q the mass that leaves in a step, it raises the outlet's
// pressure by `proximal` Q + S, where `compliance` dS/dt = Q − S / `distal`.
struct Windkessel {
  bool operator==(const Windkessel&) const = default;

  double proximal = 0;
  double compliance = 0;
  double distal = 0;
  double initial = 0;  // S at the start.
};

struct Surface {
  // A slip wall has no friction. It is a whole side of the box.
  enum class Kind : uint8_t { kWall, kInlet, kOutlet, kSlip };

  Kind kind = Kind::kWall;
  // Of a wall, or through an inlet. The lattice's Inflow varies an inlet's in time.
  Vector3 velocity = {};
  // If set, it multiplies `velocity` at each point of the surface.
  std::function<double(const Vector3&)> profile;
  // If set, an inlet's velocities are scaled so that it lets in this much mass each step.
  std::optional<double> flow_rate;
  double density = 1;  // At an outlet. The pressure is a third of it.
  // Lattice::Loads covers it even if it is a wall at rest. That costs 48 bytes a link.
  bool is_measured = false;
  Windkessel windkessel = {};
  bool keeps_shear = false;  // An outlet lets a developed profile leave unchanged.
  // An inlet or an outlet stays stable when the flow goes through it the wrong way, at the cost of
  // a little pressure while it does.
  bool stabilises_backflow = false;
  // An inlet keeps its profile, and lets in or out whatever flow gives it `density`.
  bool holds_pressure = false;
};

// Where the link from a fluid cell towards `cell + step` meets a surface.
struct Crossing {
  Cell cell;
  Cell step;
  int side;         // The side of the box that it leaves through, or -1.
  int surface;      // Among Geometry::surfaces.
  double distance;  // As a fraction of the link. Only a wall's can differ from ½.
};

// A wall too thin to cover a cell, which lies between `cell` and `cell + step`.
struct Cut {
  auto operator<=>(const Cut&) const = default;

  Cell cell;
  Cell step;  // One of the lattice's directions.
};

// Neighbouring cells along x.
struct CellRun {
  Cell first;
  int64_t length;
};

struct Geometry {
  static constexpr int kPeriodic = -1;

  // Returns its index.
  int Add(const Surface& surface) {
    surfaces.push_back(surface);
    return static_cast<int>(surfaces.size()) - 1;
  }

  // Solid cells are made of the first.
  std::vector<Surface> surfaces = {Surface()};
  // The surface of the box at low x, high x, low y and so on. Opposite sides are periodic together.
  // Where a link meets two, an inlet counts first, then a moving wall, and an outlet last.
  std::array<int, 6> sides = {kPeriodic, kPeriodic, kPeriodic, kPeriodic, kPeriodic, kPeriodic};
  // Not zero for a solid cell, with x running fastest. Empty if there is none.
  std::vector<uint8_t> solid;
  // If set, it may change the surface and the distance of each crossing: for curved walls, or for a
  // side that is partly open.
  std::function<void(Crossing&)> refine;
  // Each blocks its link both ways, and is made of the first surface.
  std::vector<Cut> cuts;
  // In place of `solid`, for a box that is mostly solid: all its fluid, in the order of z, y and x.
  std::vector<CellRun> fluid;
};

}  // namespace hetd
