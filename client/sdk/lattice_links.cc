#include "client/sdk/lattice_links.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/sdk/mask_lines.h"

namespace hetd::internal {
namespace {

using enum Surface::Kind;

constexpr int32_t kSolid = kSolidWord;
constexpr int64_t kOutside = -1;

template <typename... Parts>
absl::Status Refusal(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

bool Moves(const Surface& surface) { return surface.velocity != Vector3(); }
bool IsPlain(const Surface& surface) {
  return surface.kind == kWall && !Moves(surface) && !surface.is_measured;
}
// A lid that has the corners too gives and takes equal mass, and an inlet gets its whole area.
int Rank(const Surface& surface) {
  return surface.kind == kInlet ? 3 : surface.kind == kOutlet ? 0 : Moves(surface) ? 2 : 1;
}

class Linker {
 public:
  Linker(const LatticeSpec& spec, const Geometry& geometry)
      : geometry_(geometry),
        dimensions_(spec.dimensions()),
        extent_(spec.extent()),
        directions_(LatticeDirections(dimensions_)) {
    for (const double sample : spec.inflow.waveform) peak_ = std::max(peak_, std::abs(sample));
    for (const Cut& cut : geometry.cuts) Block(cut.cell, cut.step);
    for (const Cut& cut : CutsAlongLines(spec, geometry)) Block(cut.cell, cut.step);
  }

  absl::StatusOr<LinkedGeometry> Run(int32_t* words, int64_t pitch) {
    const bool is_plain = !geometry_.refine && std::ranges::all_of(geometry_.surfaces, IsPlain);
    const uint32_t along_axes = (2U << 2 * dimensions_) - 2;
    for (int64_t z = 0; z < extent_[2]; ++z) {
      for (int64_t y = 0; y < extent_[1]; ++y, words += pitch) {
        MarkRow(y, z, words);
        std::fill(words + extent_[0], words + pitch, kSolid);
        for (int64_t x = 0; x < extent_[0]; ++x) {
          linked_.fluid_cells += words[x] != kSolid;
          linked_.wall_faces += std::popcount(static_cast<uint32_t>(words[x]) & along_axes);
          if (!is_plain && words[x] > kSolid) HETD_RETURN_IF_ERROR(AddLinks({x, y, z}, words[x]));
        }
      }
    }
    if (linked_.fluid_cells == 0) return Refusal("every cell is solid", Counts());
    HETD_RETURN_IF_ERROR(CheckPassage());
    HETD_RETURN_IF_ERROR(ScaleInlets());
    for (const SpecialLink& link : linked_.links) {
      const double factor = SurfaceOf(link).kind == kInlet ? peak_ : 1;
      linked_.fastest = std::max(linked_.fastest, factor * std::abs(link.speed));
    }
    return std::move(linked_);
  }

 private:
  int64_t cells() const { return extent_[0] * extent_[1] * extent_[2]; }
  int64_t IndexOf(const Cell& cell) const {
    return cell[0] + extent_[0] * (cell[1] + extent_[1] * cell[2]);
  }
  bool IsSolid(const Cell& cell) const {
    return !geometry_.solid.empty() && geometry_.solid[IndexOf(cell)] != 0;
  }
  const Surface& SurfaceOf(const SpecialLink& link) const {
    return geometry_.surfaces[link.surface];
  }
  std::string Counts() const {
    return absl::StrCat(" (", linked_.fluid_cells, " fluid and ", cells() - linked_.fluid_cells,
                        " solid cells)");
  }

  // A coordinate that is at most one beyond the box, brought back into it or kOutside.
  int64_t Wrap(int axis, int64_t at) const {
    if (at >= 0 && at < extent_[axis]) return at;
    if (geometry_.sides[2 * axis] != Geometry::kPeriodic) return kOutside;
    return at < 0 ? extent_[axis] - 1 : 0;
  }
  Cell Neighbour(const Cell& cell, const Cell& step) const {
    Cell next;
    for (int axis = 0; axis < 3; ++axis) next[axis] = Wrap(axis, cell[axis] + step[axis]);
    return next;
  }
  // In a cell's word, that of the population which comes from `cell + step`.
  int32_t BitOf(const Cell& step) const {
    const Cell entering = {-step[0], -step[1], -step[2]};
    return 1 << (std::ranges::find(directions_, entering) - directions_.begin());
  }
  void Block(const Cell& cell, const Cell& step) {
    const Cell next = Neighbour(cell, step);
    if (std::ranges::count(next, kOutside) > 0) return;
    cuts_[IndexOf(cell)] |= BitOf(step);
    cuts_[IndexOf(next)] |= BitOf({-step[0], -step[1], -step[2]});
  }
  int32_t CutBits(const Cell& cell) const {
    if (cuts_.empty()) return 0;
    const auto found = cuts_.find(IndexOf(cell));
    return found == cuts_.end() ? 0 : found->second;
  }
  bool IsCut(const Cell& cell, const Cell& step) const {
    const int32_t bits = CutBits(cell);
    return bits != 0 && (bits & BitOf(step)) != 0;
  }
  bool IsOpen(const Cell& cell, const Cell& step) const {
    const Cell next = Neighbour(cell, step);
    return std::ranges::count(next, kOutside) == 0 && !IsSolid(next) && !IsCut(cell, step);
  }

  void MarkRow(int64_t y, int64_t z, int32_t* words) const {
    const int64_t width = extent_[0];
    std::fill_n(words, width, 0);
    for (int k = 1; k < std::ssize(directions_); ++k) {
      const auto [cx, cy, cz] = directions_[k];
      const Cell source = {0, Wrap(1, y - cy), Wrap(2, z - cz)};
      if (source[1] == kOutside || source[2] == kOutside) {
        for (int64_t x = 0; x < width; ++x) words[x] |= 1 << k;
        continue;
      }
      const int64_t end = cx > 0 ? 0 : width - 1;
      if (cx != 0 && !IsOpen({end, y, z}, {-cx, -cy, -cz})) words[end] |= 1 << k;
      if (geometry_.solid.empty()) continue;
      const uint8_t* const solid = &geometry_.solid[IndexOf(source)];
      for (int64_t x = cx > 0 ? 1 : 0; x < width - (cx < 0 ? 1 : 0); ++x) {
        words[x] |= solid[x - cx] != 0 ? 1 << k : 0;
      }
    }
    for (int64_t x = 0; x < width && !(geometry_.solid.empty() && cuts_.empty()); ++x) {
      words[x] = IsSolid({x, y, z}) ? kSolid : words[x] | CutBits({x, y, z});
    }
  }

  Crossing CrossingOf(const Cell& cell, const Cell& step) const {
    Crossing crossing{cell, step, /*side=*/-1, /*surface=*/-1, 0.5};
    const auto consider = [&](int side, int surface) {
      if (crossing.surface < 0 ||
          Rank(geometry_.surfaces[surface]) > Rank(geometry_.surfaces[crossing.surface])) {
        crossing.surface = surface;
        crossing.side = side >= 0 ? side : crossing.side;
      }
    };
    Cell inside = cell;
    for (int axis = 0; axis < dimensions_; ++axis) {
      const int64_t at = Wrap(axis, cell[axis] + step[axis]);
      const int side = 2 * axis + (step[axis] > 0 ? 1 : 0);
      if (at == kOutside) {
        consider(side, geometry_.sides[side]);
      } else {
        inside[axis] = at;
      }
    }
    if (IsSolid(inside) || IsCut(cell, step)) consider(-1, 0);
    return crossing;
  }

  absl::Status AddLinks(const Cell& cell, int32_t word) {
    const int64_t first = std::ssize(linked_.links);
    for (int k = 1; k < std::ssize(directions_); ++k) {
      if ((word >> k & 1) == 0) continue;
      const Cell& c = directions_[k];
      const Cell step = {-c[0], -c[1], -c[2]};
      Crossing crossing = CrossingOf(cell, step);
      if (geometry_.refine) geometry_.refine(crossing);
      if (crossing.surface < 0 || crossing.surface >= std::ssize(geometry_.surfaces) ||
          !(crossing.distance >= 0 && crossing.distance <= 1)) {
        return Refusal("a crossing needs one of the surfaces, and a distance from 0 to 1");
      }
      const Surface& surface = geometry_.surfaces[crossing.surface];
      // Interpolation needs the cell behind.
      const double distance = surface.kind == kWall && IsOpen(cell, c) ? crossing.distance : 0.5;
      if (IsPlain(surface) && distance == 0.5) continue;

      Vector3 point;
      double speed = 0;
      for (int axis = 0; axis < 3; ++axis) {
        point[axis] = static_cast<double>(cell[axis]) + 0.5 + distance * step[axis];
        speed += static_cast<double>(c[axis]) * surface.velocity[axis];
      }
      const double factor = surface.profile ? surface.profile(point) : 1;
      const double amount = surface.kind == kOutlet
                                ? surface.density
                                : 6 * LatticeWeight(dimensions_, k) * (speed * factor);
      if (!std::isfinite(amount)) return Refusal("a surface's velocity or density is not finite");
      const auto [ux, uy, uz] = surface.velocity;
      linked_.links.push_back(
          {cell, k, crossing.surface, distance, amount, factor * std::hypot(ux, uy, uz)});
    }
    std::ranges::sort(linked_.links.begin() + first, linked_.links.end(), {},
                      [&](const auto& link) {
                        return std::pair(SurfaceOf(link).kind != kOutlet, link.direction);
                      });
    return absl::OkStatus();
  }

  // Floods the fluid from the outlets, through cells' faces, and notes how far the inlets are.
  std::vector<bool> Drain() {
    std::vector<bool> drained(cells()), is_inlet(cells());
    std::vector<Cell> front;
    const auto reach = [&](const Cell& cell) {
      if (drained[IndexOf(cell)]) return;
      drained[IndexOf(cell)] = true;
      front.push_back(cell);
    };
    for (const SpecialLink& link : linked_.links) {
      if (SurfaceOf(link).kind == kOutlet) reach(link.cell);
      if (SurfaceOf(link).kind == kInlet) is_inlet[IndexOf(link.cell)] = true;
    }
    for (int64_t distance = 1; !front.empty(); ++distance) {
      for (const Cell& cell : std::exchange(front, {})) {
        if (is_inlet[IndexOf(cell)]) linked_.passage = distance;
        for (const Cell& step : directions_.subspan(1, 2 * dimensions_)) {
          if (IsOpen(cell, step)) reach(Neighbour(cell, step));
        }
      }
    }
    return drained;
  }

  // Fluid that is pumped into a closed pocket would build up without end.
  absl::Status CheckPassage() {
    if (std::ranges::count(geometry_.surfaces, kInlet, &Surface::kind) == 0)
      return absl::OkStatus();
    const std::vector<bool> drained = Drain();
    std::vector<bool> is_open(geometry_.surfaces.size());
    for (const SpecialLink& link : linked_.links) {
      if (SurfaceOf(link).kind != kInlet) continue;
      is_open[link.surface] = true;
      if (drained[IndexOf(link.cell)]) continue;
      return Refusal("the inlet does not reach an outlet from cell ", link.cell[0], ", ",
                     link.cell[1], dimensions_ == 3 ? absl::StrCat(", ", link.cell[2]) : "",
                     Counts());
    }
    for (size_t i = 0; i < is_open.size(); ++i) {
      if (geometry_.surfaces[i].kind == kInlet && !is_open[i]) {
        return Refusal("the inlet does not reach an outlet: it touches no fluid", Counts());
      }
    }
    return absl::OkStatus();
  }

  absl::Status ScaleInlets() {
    std::vector<double> totals(geometry_.surfaces.size());
    for (const SpecialLink& link : linked_.links) totals[link.surface] += link.amount;
    for (SpecialLink& link : linked_.links) {
      const Surface& surface = SurfaceOf(link);
      if (surface.kind != kInlet || !surface.flow_rate) continue;
      const double scale = *surface.flow_rate / totals[link.surface];
      link.amount *= scale;
      link.speed *= scale;
      if (!std::isfinite(link.amount))
        return Refusal("an inlet's velocity gives it no flow to scale");
    }
    return absl::OkStatus();
  }

  const Geometry& geometry_;
  const int dimensions_;
  const Cell extent_;
  const absl::Span<const Cell> directions_;
  double peak_ = 0;                             // Of the waveform.
  absl::flat_hash_map<int64_t, int32_t> cuts_;  // By cell, the bits that they set in its word.
  LinkedGeometry linked_;
};

}  // namespace

absl::Status CheckGeometry(const LatticeSpec& spec, const Geometry& geometry) {
  const Cell extent = spec.extent();
  const int64_t cells = extent[0] * extent[1] * extent[2], surfaces = std::ssize(geometry.surfaces);
  if (!geometry.solid.empty() && std::ssize(geometry.solid) != cells) {
    return Refusal("the mask has ", geometry.solid.size(), " cells, and the lattice ", cells);
  }
  if (surfaces == 0 || surfaces > SpecialLink::kMaxSurfaces) {
    return Refusal("a geometry has from 1 to ", SpecialLink::kMaxSurfaces, " surfaces");
  }
  for (int side = 0; side < 6; ++side) {
    const int surface = geometry.sides[side];
    if (surface < Geometry::kPeriodic || surface >= surfaces) {
      return Refusal("there is no surface ", surface, " for side ", side);
    }
    if ((surface == Geometry::kPeriodic) != (geometry.sides[side ^ 1] == Geometry::kPeriodic)) {
      return Refusal("only one side in ", std::string(1, "xyz"[side / 2]), " is periodic");
    }
  }
  for (const Surface& surface : geometry.surfaces) {
    if (!(surface.density > 0)) return Refusal("an outlet's density must be above 0");
    if (spec.dimensions() == 2 && surface.velocity[2] != 0) {
      return Refusal("a surface moves in z, and a lattice of two dimensions has no z");
    }
    if (surface.kind == kOutlet && Moves(surface)) {
      return Refusal("an outlet has a density, and no velocity");
    }
  }
  if (spec.inflow.waveform.size() > 1 &&
      std::ranges::count(geometry.surfaces, kInlet, &Surface::kind) == 0) {
    return Refusal("a waveform needs an inlet");
  }
  const absl::Span<const Cell> steps = LatticeDirections(spec.dimensions()).subspan(1);
  for (const auto& [cell, step] : geometry.cuts) {
    bool is_sound = std::ranges::count(steps, step) == 1;
    for (int axis = 0; axis < 3; ++axis) is_sound &= cell[axis] >= 0 && cell[axis] < extent[axis];
    if (!is_sound) return Refusal("a cut needs one of the lattice's cells, and one of its steps");
  }
  return absl::OkStatus();
}

absl::StatusOr<LinkedGeometry> LinkGeometry(const LatticeSpec& spec, const Geometry& geometry,
                                            int32_t* words, int64_t pitch) {
  return Linker(spec, geometry).Run(words, pitch);
}

}  // namespace hetd::internal
