#include "kernels/lbm/link_builder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/lbm/flood.h"
#include "kernels/prepared/parallel.h"

namespace hetd::lbm {
namespace {

using scheduler::Team;

// What one block of runs has.
struct Block {
  std::vector<BuiltLink> links;
  int64_t fluid_cells = 0;
  int64_t wall_faces = 0;
  absl::Status status;  // Of its first crossing that is refused.
};

class LinkBuilder {
 public:
  LinkBuilder(const Geometry& geometry, absl::Span<const BoundaryRecord> boundary, int32_t* flags,
              int64_t pitch)
      : geometry_(geometry),
        mask_(geometry.mask()),
        surfaces_(geometry.surfaces()),
        boundary_(boundary),
        flags_(flags),
        pitch_(pitch),
        needs_links_(!boundary.empty() || !std::ranges::all_of(surfaces_, &Surface::is_plain)) {}

  absl::StatusOr<BuiltLinks> Build(double waveform_peak, Team& team) {
    HETD_ASSIGN_OR_RETURN(
        auto blocks, prepared::MapChunks<Block>(team, mask_.blocks(), 1,
                                                std::bind_front(&LinkBuilder::BuildBlock, this)));
    BuiltLinks built;
    built.blocks.reserve(blocks.size());
    for (Block& block : blocks) {
      HETD_RETURN_IF_ERROR(block.status);
      summary_.fluid_cells += block.fluid_cells;
      summary_.wall_faces += block.wall_faces;
      for (BuiltLink& link : built.blocks.emplace_back(std::move(block.links))) Classify(link);
    }
    if (summary_.fluid_cells == 0) return WithCounts("every cell is solid");
    HETD_RETURN_IF_ERROR(CheckInletsDrain(team));
    HETD_RETURN_IF_ERROR(ScaleInlets(waveform_peak));
    built.summary = summary_;
    return built;
  }

 private:
  void BuildBlock(int64_t number, int64_t /*end*/, Block& block) const {
    const uint32_t along_axes = (2U << 2 * mask_.dimensions) - 2;
    const BoundaryRecord* next_listed = boundary_.data() + geometry_.FirstListedIn(number);
    block.links.reserve(geometry_.FirstListedIn(number + 1) - geometry_.FirstListedIn(number));
    for (auto [i, end] = mask_.RunsOfBlock(number); i < end; ++i) {
      const Run run = mask_.RunAt(i);
      const int64_t width = run.length;
      int32_t* const flags = flags_ + mask_.FlagIndexOf(run.start, pitch_);
      geometry_.FlagRun(run, flags);
      if (mask_.fluid == nullptr) std::fill(flags + width, flags + pitch_, kSolid);
      block.fluid_cells += width - std::count(flags, flags + width, kSolid);
      for (int64_t x = 0; x < width; ++x) {
        if (flags[x] > kSolid) block.wall_faces += std::popcount(flags[x] & along_axes);
      }
      if (!needs_links_) continue;
      geometry_.ForEachCrossing(run, flags, [&](const Crossing& crossing) {
        const BoundaryRecord halfway = {static_cast<double>(crossing.surface), 0.5, 1};
        const bool is_listed = surfaces_[crossing.surface].is_listed;
        block.status.Update(AddLink(crossing, is_listed ? *next_listed++ : halfway, block.links));
      });
    }
  }

  absl::Status AddLink(const Crossing& crossing, BoundaryRecord given,
                       std::vector<BuiltLink>& links) const {
    if (!(given.surface >= 0 && given.surface < static_cast<double>(surfaces_.size())) ||
        given.surface != static_cast<int>(given.surface) ||
        !(given.distance >= 0 && given.distance <= 1)) {
      return absl::InvalidArgumentError(
          "a crossing needs one of the surfaces, and a distance from 0 to 1");
    }
    const auto surface_index = static_cast<int>(given.surface);
    const Surface& surface = surfaces_[surface_index];
    if (surface.kind == kSlip)
      return absl::InvalidArgumentError("only a whole side of the box can be a slip wall");
    const double distance =
        surface.kind == kWall && crossing.can_interpolate ? given.distance : 0.5;
    if (surface.is_plain() && distance == 0.5) return absl::OkStatus();

    const int k = crossing.direction;
    const Cell& c = DirectionsOf(mask_.dimensions)[k];
    double cu = 0;
    for (int axis = 0; axis < 3; ++axis)
      cu += static_cast<double>(c[axis]) * surface.velocity[axis];
    const double amount = surface.kind == kOutlet
                              ? surface.density
                              : 6 * WeightOf(mask_.dimensions, k) * (cu * given.factor);
    if (!std::isfinite(amount)) {
      return absl::InvalidArgumentError("a surface's velocity or density is not finite");
    }
    const auto [ux, uy, uz] = surface.velocity;
    Link link = Link::Of(mask_.axes, crossing.cell, k, surface.kind, surface_index);
    if (surface.kind == kOutlet && surface.keeps_shear) link.rule |= kKeepsShear;
    if (surface.kind != kWall && surface.stabilises_backflow) link.rule |= kStabilisesBackflow;
    if (surface.holds_pressure) link.rule |= kHoldsPressure;
    // A cell's outlets go before its other links.
    auto place = links.end();
    while (surface.kind == kOutlet && place != links.begin() &&
           place[-1].link.SharesCellWith(link) && place[-1].link.kind() != kOutlet) {
      --place;
    }
    links.insert(place, {link, distance, amount, given.factor * std::hypot(ux, uy, uz)});
    return absl::OkStatus();
  }

  void Classify(BuiltLink& built) {
    if (built.link.kind() == kInlet) {
      inlets_.push_back(&built);
    } else if (built.link.kind() == kOutlet) {
      outlet_cells_.push_back(built.link.cell(mask_.axes));
    } else {
      summary_.max_speed = std::max(summary_.max_speed, std::abs(built.speed));
    }
  }

  absl::Status WithCounts(const std::string& cause) const {
    const int64_t solid = mask_.extent[0] * mask_.rows() - summary_.fluid_cells;
    return absl::InvalidArgumentError(
        absl::StrCat(cause, " (", summary_.fluid_cells, " fluid and ", solid, " solid cells)"));
  }

  // Fluid that is pumped into a closed pocket would build up without end.
  absl::Status CheckInletsDrain(Team& team) {
    if (std::ranges::count(surfaces_, kInlet, &Surface::kind) == 0) return absl::OkStatus();
    std::vector<Cell> cells(inlets_.size());
    std::ranges::transform(inlets_, cells.begin(),
                           [&](const BuiltLink* inlet) { return inlet->link.cell(mask_.axes); });
    HETD_ASSIGN_OR_RETURN(const std::vector<int64_t> lengths,
                          PathLengths(mask_, flags_, pitch_, outlet_cells_, cells, team));
    std::vector<bool> touches_fluid(surfaces_.size());
    for (size_t i = 0; i < inlets_.size(); ++i) {
      if (lengths[i] == 0) {
        return WithCounts(absl::StrCat("the inlet does not reach an outlet from cell ",
                                       CellName(mask_.dimensions, cells[i])));
      }
      summary_.path_length = std::max(summary_.path_length, lengths[i]);
      touches_fluid[inlets_[i]->link.surface()] = true;
    }
    for (size_t i = 0; i < surfaces_.size(); ++i) {
      if (surfaces_[i].kind == kInlet && !touches_fluid[i]) {
        return WithCounts("the inlet does not reach an outlet: it touches no fluid");
      }
    }
    return absl::OkStatus();
  }

  // Gives inlets their flow rates. The sums decide the last bits of every later step, so a
  // checkpoint resumes exactly only as long as they keep this order.
  absl::Status ScaleInlets(double waveform_peak) {
    std::vector<double> totals(surfaces_.size());
    for (const BuiltLink* inlet : inlets_) totals[inlet->link.surface()] += inlet->amount;
    for (BuiltLink* inlet : inlets_) {
      if (const std::optional<double>& rate = surfaces_[inlet->link.surface()].flow_rate) {
        const double scale = *rate / totals[inlet->link.surface()];
        inlet->amount *= scale;
        inlet->speed *= scale;
        if (!std::isfinite(inlet->amount)) {
          return absl::InvalidArgumentError("an inlet's velocity gives it no flow to scale");
        }
      }
      summary_.max_speed = std::max(summary_.max_speed, waveform_peak * std::abs(inlet->speed));
    }
    return absl::OkStatus();
  }

  const Geometry& geometry_;
  const Mask& mask_;
  const std::vector<Surface>& surfaces_;
  const absl::Span<const BoundaryRecord> boundary_;
  int32_t* const flags_;
  const int64_t pitch_;
  const bool needs_links_;

  Summary summary_;
  std::vector<BuiltLink*> inlets_;  // In the table's order.
  std::vector<Cell> outlet_cells_;
};

}  // namespace

absl::StatusOr<BuiltLinks> BuildLinks(const Geometry& geometry,
                                      absl::Span<const BoundaryRecord> boundary,
                                      double waveform_peak, int32_t* flags, int64_t pitch,
                                      Team& team) {
  if (std::ssize(boundary) != geometry.listed_crossings()) {
    return absl::InvalidArgumentError(absl::StrCat("the boundary has ", boundary.size(),
                                                   " columns, and the geometry lists ",
                                                   geometry.listed_crossings(), " crossings"));
  }
  return LinkBuilder(geometry, boundary, flags, pitch).Build(waveform_peak, team);
}

}  // namespace hetd::lbm
