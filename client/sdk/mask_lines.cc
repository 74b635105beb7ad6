#include "client/sdk/mask_lines.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace hetd::internal {
namespace {

// Random cells form a line that spans this many about once in a million.
constexpr int64_t kShortestLine = 16;

using Plane = std::array<int, 2>;  // Its axes.
constexpr std::array<Plane, 3> kPlanes = {{{0, 1}, {0, 2}, {1, 2}}};
// A cell's neighbours in a plane, in turn.
constexpr std::array<std::array<int, 2>, 8> kRing = {
    {{1, 0}, {1, 1}, {0, 1}, {-1, 1}, {-1, 0}, {-1, -1}, {0, -1}, {1, -1}}};

// By the bits of a cell's ring: one neighbour, two arcs of at most three, or the four of a
// staircase.
constexpr std::array<bool, 256> kIsThin = [] {
  std::array<bool, 256> is_thin = {};
  for (unsigned ring = 0; ring < is_thin.size(); ++ring) {
    const int count = std::popcount(ring);
    const int arcs = std::popcount(ring & ~unsigned{std::rotl(static_cast<uint8_t>(ring), 1)});
    const bool is_on_stairs = count == 4 && ((ring & 0xAA) == 0x22 || (ring & 0xAA) == 0x88);
    is_thin[ring] = count == 1 || (arcs == 2 && (count <= 3 || is_on_stairs));
  }
  return is_thin;
}();

Cell Shifted(Cell cell, const Plane& plane, int64_t first, int64_t second) {
  cell[plane[0]] += first;
  cell[plane[1]] += second;
  return cell;
}

// Cells here may lie beyond the box, so that a line is followed through a periodic side.
class LineFinder {
 public:
  LineFinder(const LatticeSpec& spec, const Geometry& geometry)
      : geometry_(geometry),
        extent_(spec.extent()),
        strides_{1, extent_[0], extent_[0] * extent_[1]},
        verdicts_(geometry.solid.size()),
        planes_(kPlanes.data(), spec.dimensions() == 2 ? 1 : 3) {}

  std::vector<Cut> Run() && {
    for (const Plane& plane : planes_) {
      for (int64_t z = 0; z < extent_[2]; ++z) {
        for (int64_t y = 0; y < extent_[1]; ++y) SearchRow({0, y, z}, plane);
      }
    }
    return std::move(cuts_);
  }

 private:
  enum Verdict : uint8_t { kUnknown, kOff, kOn };

  std::optional<Cell> Wrapped(Cell cell) const {
    for (int axis = 0; axis < 3; ++axis) {
      if (cell[axis] >= 0 && cell[axis] < extent_[axis]) continue;
      if (geometry_.sides[2 * axis] != Geometry::kPeriodic) return std::nullopt;
      cell[axis] = (cell[axis] % extent_[axis] + extent_[axis]) % extent_[axis];
    }
    return cell;
  }
  // Null beyond a side that is not periodic.
  const uint8_t* Find(const Cell& cell) const {
    const std::optional<Cell> at = Wrapped(cell);
    return at ? &geometry_.solid[(*at)[0] + strides_[1] * (*at)[1] + strides_[2] * (*at)[2]]
              : nullptr;
  }

  // Looks for squares of four cells that are chequered.
  void SearchRow(const Cell& first, const Plane& plane) {
    const auto corners = [&](const Cell& low) {
      return std::array{Find(low), Find(Shifted(low, plane, 1, 0)), Find(Shifted(low, plane, 0, 1)),
                        Find(Shifted(low, plane, 1, 1))};
    };
    const auto search = [&](const Cell& start, int64_t count) {
      const auto [a, b, c, d] = corners(start);
      if (d == nullptr) return;
      for (int64_t x = 0; x < count; ++x) {
        const bool is_solid = a[x] != 0;
        if (is_solid != (b[x] != 0) && is_solid != (c[x] != 0) && is_solid == (d[x] != 0))
          CloseIfOnLine({start[0] + x, start[1], start[2]}, plane, is_solid);
      }
    };
    search(first, extent_[0] - 1);
    search({extent_[0] - 1, first[1], first[2]}, 1);  // Its neighbours may wrap round.
  }

  void CloseIfOnLine(const Cell& low, const Plane& plane, bool is_low_solid) {
    const int shift = is_low_solid ? 0 : 1;
    // Where a sheet meets an edge of the box, its line is short in one plane but long in another.
    const auto is_on_line = [&](const Cell& cell) {
      Verdict& verdict = verdicts_[Find(cell) - geometry_.solid.data()];
      const auto has_line = [&](const Plane& any) { return IsOnLine(cell, any); };
      if (verdict == kUnknown) verdict = std::ranges::any_of(planes_, has_line) ? kOn : kOff;
      return verdict == kOn;
    };
    if (!is_on_line(Shifted(low, plane, shift, 0)) &&
        !is_on_line(Shifted(low, plane, 1 - shift, 1)))
      return;
    if (const std::optional<Cell> fluid = Wrapped(Shifted(low, plane, 1 - shift, 0)))
      cuts_.push_back({*fluid, Shifted({}, plane, 2 * shift - 1, 1)});
  }

  // A bit for each solid neighbour of a cell that ends a thin line or has it on two sides.
  // Otherwise 0.
  uint8_t NeighboursOnLine(const Cell& cell, const uint8_t* place, const Plane& plane) const {
    const auto is_inner = [&](int axis) {
      return cell[axis] > 0 && cell[axis] + 1 < extent_[axis];
    };
    const bool is_plain = is_inner(plane[0]) && is_inner(plane[1]);
    uint8_t ring = 0;
    for (int i = 0; i < 8; ++i) {
      const auto [first, second] = kRing[i];
      const uint8_t* const value =
          is_plain ? place + first * strides_[plane[0]] + second * strides_[plane[1]]
                   : Find(Shifted(cell, plane, first, second));
      ring |= value != nullptr && *value != 0 ? 1 << i : 0;
    }
    return kIsThin[ring] ? ring : 0;
  }

  // A line along an axis does not count, since any mask that is drawn out along z is full of them.
  bool IsOnLine(const Cell& start, const Plane& plane) const {
    absl::InlinedVector<Cell, kShortestLine> cells = {start};
    absl::InlinedVector<const uint8_t*, kShortestLine> places = {Find(start)};
    Cell low = start, high = start;
    for (size_t next = 0; next < cells.size(); ++next) {
      const Cell cell = cells[next];
      unsigned ring = NeighboursOnLine(cell, places[next], plane);
      if (ring == 0) continue;
      for (const int axis : plane) {
        low[axis] = std::min(low[axis], cell[axis]);
        high[axis] = std::max(high[axis], cell[axis]);
      }
      const auto [least, most] =
          std::minmax({high[plane[0]] - low[plane[0]], high[plane[1]] - low[plane[1]]});
      if (most + 1 >= kShortestLine && least > 0) return true;
      if (most >= 2 * kShortestLine) return false;
      for (; ring != 0; ring &= ring - 1) {
        const auto [first, second] = kRing[std::countr_zero(ring)];
        const Cell neighbour = Shifted(cell, plane, first, second);
        const uint8_t* const place = Find(neighbour);
        if (std::ranges::find(places, place) != places.end()) continue;
        cells.push_back(neighbour);
        places.push_back(place);
      }
    }
    return false;
  }

  const Geometry& geometry_;
  const Cell extent_, strides_;
  std::vector<Verdict> verdicts_;  // For each cell, whether it lies on a line in any plane.
  const absl::Span<const Plane> planes_;
  std::vector<Cut> cuts_;
};

}  // namespace

std::vector<Cut> CutsAlongLines(const LatticeSpec& spec, const Geometry& geometry) {
  return geometry.solid.empty() ? std::vector<Cut>() : LineFinder(spec, geometry).Run();
}

}  // namespace hetd::internal
