#include "kernels/lbm/geometry.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "kernels/lbm/oblique_walls.h"
#include "kernels/prepared/parallel.h"

namespace hetd::lbm {
namespace {

using scheduler::Team;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::StatusOr<Mask> EmptyBox(const std::vector<int64_t>& size, bool is_dense) {
  // Kernels index a layer with an int, and a launch may run a little past its end.
  constexpr int64_t kMaxLayerSize = std::numeric_limits<int32_t>::max() - 1024;
  constexpr int64_t kMaxCells = int64_t{1} << 40;
  HETD_RETURN_IF_ERROR(CheckSize(size));
  Mask mask{.dimensions = static_cast<int>(size.size())};
  std::ranges::copy(size, mask.extent.begin());
  mask.axes = Axes::OfBox(mask.dimensions);
  if (!is_dense) return mask;
  // Lines have the most padding in f32.
  const Shape shape = Shape::Of(scheduler::ElementType::kF32, mask.dimensions, mask.extent);
  if (shape.rows > kMaxLayerSize / (shape.directions * shape.pitch())) {
    return Invalid("a layer may hold at most 2^31 populations");
  }
  if (mask.cells() > kMaxCells) {
    return absl::OutOfRangeError(
        absl::StrCat("a lattice has at most 2^40 cells, unlike ", absl::StrJoin(size, " x ")));
  }
  return mask;
}

absl::StatusOr<Surface> SurfaceOf(SurfaceRecord record, int dimensions) {
  if (record.kind != 0 && record.kind != 1 && record.kind != 2 && record.kind != 3) {
    return Invalid("a surface's kind is 0 (wall), 1 (inlet), 2 (outlet) or 3 (slip wall), unlike ",
                   record.kind);
  }
  Surface surface{.kind = static_cast<LinkKind>(record.kind),
                  .velocity = record.velocity,
                  .density = record.density,
                  .is_measured = record.is_measured != 0,
                  .is_listed = record.is_listed != 0,
                  .proximal_resistance = record.proximal_resistance,
                  .compliance = record.compliance,
                  .distal_resistance = record.distal_resistance,
                  .keeps_shear = record.keeps_shear != 0,
                  .stabilises_backflow = record.stabilises_backflow != 0,
                  .holds_pressure = record.holds_pressure != 0 && record.kind == 1};
  if (record.has_flow_rate != 0) surface.flow_rate = record.flow_rate;
  if (!(surface.density > 0)) return Invalid("an outlet's density must be above 0");
  if (dimensions == 2 && surface.velocity[2] != 0) {
    return Invalid("a surface moves in z, and a lattice of two dimensions has no z");
  }
  if (surface.kind == kOutlet && surface.moves()) {
    return Invalid("an outlet has a density, and no velocity");
  }
  if (surface.kind == kSlip && surface.moves()) return Invalid("a slip wall has no velocity");
  for (const double value :
       {surface.proximal_resistance, surface.compliance, surface.distal_resistance}) {
    if (value == 0 || (value > 0 && std::isfinite(value) && surface.kind == kOutlet)) continue;
    return Invalid("only an outlet has a Windkessel, whose values are finite and not negative");
  }
  return surface;
}

// Where a link meets two surfaces, the higher counts. A lid that has the corners too gives and
// takes equal mass, and an inlet gets its whole area.
int Precedence(const Surface& surface) {
  if (surface.kind == kSlip) return -1;
  return surface.kind == kInlet ? 3 : surface.kind == kOutlet ? 0 : surface.moves() ? 2 : 1;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Geometry>> Geometry::Create(const Input& input, Team& team) {
  std::shared_ptr<Geometry> geometry(new Geometry);
  HETD_RETURN_IF_ERROR(geometry->Read(input, team));
  return geometry;
}

absl::Status Geometry::Read(const Input& input, Team& team) {
  HETD_ASSIGN_OR_RETURN(mask_, EmptyBox(input.size, input.fluid.empty() || !input.solid.empty()));
  HETD_RETURN_IF_ERROR(CopyMask(input.solid, team));
  HETD_RETURN_IF_ERROR(CheckSurfaceCount(std::ssize(input.surfaces)));
  surfaces_.resize(input.surfaces.size());
  for (size_t i = 0; i < input.surfaces.size(); ++i) {
    HETD_ASSIGN_OR_RETURN(surfaces_[i], SurfaceOf(input.surfaces[i], mask_.dimensions));
  }
  if (surfaces_[0].kind == kSlip) return Invalid("only a side of the box can be a slip wall");
  HETD_RETURN_IF_ERROR(SetSides(input.sides));
  HETD_ASSIGN_OR_RETURN(const auto oblique, CutsAlongObliqueWalls(mask_, team));
  if (!input.fluid.empty()) HETD_RETURN_IF_ERROR(KeepOnlyFluid(input));
  for (const CutRecord& cut : input.cuts) HETD_RETURN_IF_ERROR(AddCut(cut));
  for (const CutRecord& cut : oblique) HETD_RETURN_IF_ERROR(AddCut(cut));
  std::ranges::sort(cuts_, {}, &CutBits::cell_index);
  return CountListed(team);
}

absl::Status Geometry::CopyMask(absl::Span<const int32_t> solid, Team& team) {
  if (solid.empty()) return absl::OkStatus();
  if (std::ssize(solid) != mask_.cells()) {
    return Invalid("the mask has ", solid.size(), " cells, and the lattice ", mask_.cells());
  }
  solid_.resize(solid.size());
  mask_.solid = solid_.data();
  const auto copy = [from = solid.data(), to = solid_.data()](int64_t first, int64_t end) {
    std::transform(from + first, from + end, to + first, [](int32_t value) { return value != 0; });
  };
  return prepared::ForEachChunk(team, mask_.cells(), prepared::kChunkElements, copy);
}

absl::Status Geometry::SetSides(const std::array<int64_t, 6>& sides) {
  for (int side = 0; side < 6; ++side) {
    const int64_t surface = sides[side];
    if (surface < kPeriodic || surface >= std::ssize(surfaces_)) {
      return Invalid("there is no surface ", surface, " for side ", side);
    }
    if ((surface == kPeriodic) != (sides[side ^ 1] == kPeriodic)) {
      return Invalid("only one side in ", std::string(1, "xyz"[side / 2]), " is periodic");
    }
    sides_[side] = static_cast<int>(surface);
    mask_.is_periodic[side / 2] = surface == kPeriodic;
    if (surface == kPeriodic || surfaces_[surface].kind != kSlip || side / 2 >= mask_.dimensions)
      continue;
    slips_ |= 1 << (side / 2 == mask_.dimensions - 1 ? 4 + side % 2 : side);
  }
  return absl::OkStatus();
}

absl::Status Geometry::KeepOnlyFluid(const Input& input) {
  if (slips_ != 0) return Invalid("a lattice with slip walls must store its full box");
  if (input.layer_axis < 0 || input.layer_axis >= mask_.dimensions)
    return Invalid("the layers cannot count along axis ", input.layer_axis);
  mask_.axes = Axes::WithLayersAlong(mask_.dimensions, static_cast<int>(input.layer_axis));
  HETD_ASSIGN_OR_RETURN(CellSet cells, CellSet::Create(mask_.extent, mask_.axes, input.fluid));
  fluid_ = std::make_shared<const CellSet>(std::move(cells));
  mask_.fluid = fluid_.get();
  mask_.solid = nullptr;
  solid_ = LargeVector<uint8_t>();
  return absl::OkStatus();
}

absl::Status Geometry::AddCut(CutRecord cut) {
  const absl::Span<const Cell> directions = DirectionsOf(mask_.dimensions);
  const auto k = static_cast<int>(std::ranges::find(directions, cut.step) - directions.begin());
  bool is_valid = k > 0 && k < std::ssize(directions);
  for (int axis = 0; axis < 3; ++axis) {
    is_valid &= cut.cell[axis] >= 0 && cut.cell[axis] < mask_.extent[axis];
  }
  if (!is_valid) return Invalid("a cut needs one of the lattice's cells, and one of its steps");
  const std::optional<Cell> beyond = mask_.Neighbour(cut.cell, cut.step);
  if (beyond && !mask_.IsSolid(cut.cell) && !mask_.IsSolid(*beyond)) {
    cuts_.push_back({mask_.IndexOf(cut.cell), 1 << OppositeOf(k)});
    cuts_.push_back({mask_.IndexOf(*beyond), 1 << k});
  }
  return absl::OkStatus();
}

void Geometry::FlagRun(const Run& run, int32_t* flags) const {
  if (fluid_ != nullptr) {
    FlagRunOfFluid(run, flags);
  } else {
    FlagRowOfBox(run, flags);
  }
  for (auto cut = std::ranges::lower_bound(cuts_, run.first, {}, &CutBits::cell_index);
       cut != cuts_.end() && cut->cell_index < run.first + run.length; ++cut) {
    flags[cut->cell_index - run.first] |= cut->bits;
  }
  if (slips_ != 0) OpenSlipWalls(run, flags);
}

void Geometry::FlagRunOfFluid(const Run& run, int32_t* flags) const {
  const auto directions = static_cast<int>(DirectionsOf(mask_.dimensions).size());
  std::fill_n(flags, run.length, (1 << directions) - 2);
  for (int k = 1; k < directions; ++k) {
    mask_.ForEachSource(run, k, [&](Range cells, int64_t) {
      for (int64_t i = cells.first; i < cells.end; ++i) flags[i] &= ~(1 << k);
    });
  }
}

// A population that a slip wall reflects has moved along the wall, so it is blocked only if that
// movement is.
void Geometry::OpenSlipWalls(const Run& row, int32_t* flags) const {
  const absl::Span<const Cell> directions = DirectionsOf(mask_.dimensions);
  for (Cell cell = row.start; cell[0] < row.length; ++cell[0]) {
    int32_t& own = flags[cell[0]];
    for (uint32_t left = own & ~kSolid; left != 0; left &= left - 1) {
      const int k = std::countr_zero(left);
      Cell along = directions[k];
      for (int axis = 0; axis < mask_.dimensions; ++axis) {
        const int side = sides_[2 * axis + (along[axis] < 0 ? 1 : 0)];
        if (!mask_.Wrap(axis, cell[axis] - along[axis]) && surfaces_[side].kind == kSlip)
          along[axis] = 0;
      }
      const auto moved = std::ranges::find(directions, along) - directions.begin();
      if ((own >> moved & 1) == 0) own &= ~(1 << k);
    }
  }
}

void Geometry::FlagRowOfBox(const Run& row, int32_t* flags) const {
  const auto& [start, width, first] = row;
  const uint8_t* const own = mask_.solid != nullptr ? mask_.solid + first : nullptr;
  if (own != nullptr && std::ranges::all_of(own, own + width, std::identity())) {
    std::fill_n(flags, width, kSolid);
    return;
  }
  std::fill_n(flags, width, 0);
  const absl::Span<const Cell> directions = DirectionsOf(mask_.dimensions);
  for (int k = 1; k < std::ssize(directions); ++k) {
    const auto [cx, cy, cz] = directions[k];
    const std::optional<Cell> source = mask_.Neighbour(start, {0, -cy, -cz});
    if (!source) {
      for (int64_t x = 0; x < width; ++x) flags[x] |= 1 << k;
      continue;
    }
    // One end of the row takes this population from beyond the box.
    if (const int64_t end = cx > 0 ? 0 : width - 1; cx != 0) {
      const std::optional<Cell> wrapped = mask_.Wrap({end - cx, (*source)[1], (*source)[2]});
      if (!wrapped || mask_.IsSolid(*wrapped)) flags[end] |= 1 << k;
    }
    if (own == nullptr) continue;
    const uint8_t* const solid = mask_.solid + mask_.IndexOf(*source);
    for (int64_t x = cx > 0 ? 1 : 0, end = cx < 0 ? width - 1 : width; x < end; ++x) {
      flags[x] |= solid[x - cx] << k;
    }
  }
  if (own == nullptr) return;
  for (int64_t x = 0; x < width; ++x) flags[x] = own[x] != 0 ? kSolid : flags[x];
}

Crossing Geometry::CrossingOf(const Cell& cell, int direction) const {
  Crossing crossing{cell, direction, /*side=*/-1, /*surface=*/0, /*can_interpolate=*/false};
  const Cell& c = DirectionsOf(mask_.dimensions)[direction];
  int precedence = -1;
  Cell inside = cell;  // As far as the link gets within the box.
  for (int axis = 0; axis < mask_.dimensions; ++axis) {
    if (const std::optional<int64_t> at = mask_.Wrap(axis, cell[axis] - c[axis])) {
      inside[axis] = *at;
      continue;
    }
    const int side = 2 * axis + (c[axis] < 0 ? 1 : 0);
    if (Precedence(surfaces_[sides_[side]]) <= precedence) continue;
    crossing.side = side;
    crossing.surface = sides_[side];
    precedence = Precedence(surfaces_[crossing.surface]);
  }
  // Solid cells and cuts are made of the first surface.
  if (crossing.side >= 0 && mask_.IsSolid(inside) && Precedence(surfaces_[0]) > precedence) {
    crossing.surface = 0;
  }
  return crossing;
}

void Geometry::ForEachCrossing(const Run& run, const int32_t* flags,
                               absl::FunctionRef<void(const Crossing&)> visit) const {
  Cell cell = run.start;
  for (int64_t i = 0; i < run.length; ++i, ++cell[mask_.axes.along]) {
    const auto blocked = static_cast<uint32_t>(flags[i] & ~kSolid);
    for (uint32_t left = blocked; left != 0; left &= left - 1) {
      Crossing crossing = CrossingOf(cell, std::countr_zero(left));
      crossing.can_interpolate = (blocked >> OppositeOf(crossing.direction) & 1) == 0;
      visit(crossing);
    }
  }
}

void Geometry::ForEachListed(int64_t block, absl::FunctionRef<void(const Crossing&)> visit) const {
  std::vector<int32_t> flags;
  for (auto [number, end] = mask_.RunsOfBlock(block); number < end; ++number) {
    const Run run = mask_.RunAt(number);
    flags.resize(run.length);
    FlagRun(run, flags.data());
    ForEachCrossing(run, flags.data(), [&](const Crossing& crossing) {
      if (surfaces_[crossing.surface].is_listed) visit(crossing);
    });
  }
}

absl::Status Geometry::CountListed(Team& team) {
  if (std::ranges::none_of(surfaces_, &Surface::is_listed)) return absl::OkStatus();
  const auto count_block = [&](int64_t block, int64_t, int64_t& count) {
    ForEachListed(block, [&](const Crossing&) { ++count; });
  };
  HETD_ASSIGN_OR_RETURN(first_listed_,
                        prepared::MapChunks<int64_t>(team, mask_.blocks(), 1, count_block));
  first_listed_.push_back(0);
  std::exclusive_scan(first_listed_.begin(), first_listed_.end(), first_listed_.begin(),
                      int64_t{0});
  return absl::OkStatus();
}

absl::Status Geometry::ListCrossings(CrossingRecord* records, Team& team) const {
  return prepared::ForEach(team, mask_.blocks(), 1, [&](int64_t block) {
    if (FirstListedIn(block) == FirstListedIn(block + 1)) return;
    CrossingRecord* record = records + FirstListedIn(block);
    ForEachListed(block, [&](const Crossing& crossing) {
      for (int axis = 0; axis < 3; ++axis) {
        record->cell[axis] = crossing.cell[axis];
        record->step[axis] = -DirectionsOf(mask_.dimensions)[crossing.direction][axis];
      }
      record->side = crossing.side;
      record->surface = crossing.surface;
      record->can_interpolate = crossing.can_interpolate;
      ++record;
    });
  });
}

}  // namespace hetd::lbm
