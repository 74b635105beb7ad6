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
  using Cells = absl::InlinedVector<Cell, kShortestLine>;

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
    return at ? &geometry_.solid[(*at)[0] + extent_[0] * ((*at)[1] + extent_[1] * (*at)[2])]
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
      return std::ranges::any_of(planes_, [&](const Plane& any) { return IsOnLine(cell, any); });
    };
    if (!is_on_line(Shifted(low, plane, shift, 0)) &&
        !is_on_line(Shifted(low, plane, 1 - shift, 1)))
      return;
    if (const std::optional<Cell> fluid = Wrapped(Shifted(low, plane, 1 - shift, 0)))
      cuts_.push_back({*fluid, Shifted({}, plane, 2 * shift - 1, 1)});
  }

  // The solid neighbours of a cell that ends a thin line or has it on two sides. Otherwise none.
  Cells NeighboursOnLine(const Cell& cell, const Plane& plane) const {
    Cells solid;
    unsigned ring = 0;
    for (const auto& [first, second] : kRing) {
      const Cell next = Shifted(cell, plane, first, second);
      const uint8_t* const value = Find(next);
      const bool is_solid = value != nullptr && *value != 0;
      if (is_solid) solid.push_back(next);
      ring = 2 * ring + (is_solid ? 1 : 0);
    }
    const int arcs = std::popcount(ring & ~unsigned{std::rotl(static_cast<uint8_t>(ring), 1)});
    const unsigned corners = ring & 0x55;
    const bool is_on_stairs = solid.size() == 4 && (corners == 0x11 || corners == 0x44);
    return solid.size() == 1 || (arcs == 2 && (solid.size() <= 3 || is_on_stairs)) ? solid
                                                                                   : Cells();
  }

  // A line along an axis does not count, since any mask that is drawn out along z is full of them.
  bool IsOnLine(const Cell& start, const Plane& plane) const {
    Cells seen = {start};
    Cell low = start, high = start;
    for (size_t next = 0; next < seen.size(); ++next) {
      const Cell cell = seen[next];
      const Cells neighbours = NeighboursOnLine(cell, plane);
      if (neighbours.empty()) continue;
      for (const int axis : plane) {
        low[axis] = std::min(low[axis], cell[axis]);
        high[axis] = std::max(high[axis], cell[axis]);
      }
      const auto [least, most] =
          std::minmax({high[plane[0]] - low[plane[0]], high[plane[1]] - low[plane[1]]});
      if (most + 1 >= kShortestLine && least > 0) return true;
      if (most >= 2 * kShortestLine) return false;
      for (const Cell& neighbour : neighbours) {
        const uint8_t* const place = Find(neighbour);
        if (std::ranges::none_of(seen, [&](const Cell& old) { return Find(old) == place; }))
          seen.push_back(neighbour);
      }
    }
    return false;
  }

  const Geometry& geometry_;
  const Cell extent_;
  const absl::Span<const Plane> planes_;
  std::vector<Cut> cuts_;
};

}  // namespace

std::vector<Cut> CutsAlongLines(const LatticeSpec& spec, const Geometry& geometry) {
  return geometry.solid.empty() ? std::vector<Cut>() : LineFinder(spec, geometry).Run();
}

}  // namespace hetd::internal
