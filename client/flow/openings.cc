#include "client/flow/openings.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <ranges>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/flow/ends.h"
#include "client/flow/section.h"
#include "client/flow/side_openings.h"

namespace hetd::flow {
namespace {

using enum End::Kind;

// An opening, or an end that is in doubt.
struct Candidate {
  Opening opening;
  End::Kind kind = kOpening;
};

Opening OpeningOf(const Patch& patch) {
  std::vector<Segment> rim(patch.edges.size());
  std::ranges::transform(patch.edges, rim.begin(), &Patch::Edge::ends);
  return {.centre = patch.centre,
          .normal = patch.normal,
          .area = patch.area,
          .outline = Outline(patch.centre, patch.normal, rim),
          .triangles = patch.triangles};
}

// A point in the fluid, a little way in.
Vector3 Behind(const Opening& opening) {
  return Moved(opening.centre, opening.normal, std::max(1.5, 0.3 * opening.diameter()));
}

class OpeningFinder {
 public:
  OpeningFinder(const Voxels& voxels, const Grid& grid, Case& flow)
      : voxels_(voxels), mesh_(voxels.mesh()), grid_(grid), flow_(flow) {}

  absl::StatusOr<std::vector<Opening>> Find(const Settings& settings, double width) {
    for (Opening& opening : FindSideOpenings(flow_.mask(), voxels_))
      candidates_.push_back({std::move(opening)});
    if (!settings.is_of_first_release) {
      for (const End& end : FindEnds(mesh_, flow_.mask(), width)) AddEnd(end);
    }
    HETD_RETURN_IF_ERROR(Apply(settings.vessel.openings));
    std::vector<Opening> openings;
    for (Candidate& candidate : candidates_) {
      if (candidate.opening.given != nullptr && candidate.opening.given->role == "wall") continue;
      if (candidate.kind != kOpening) return Doubt(candidate);
      openings.push_back(std::move(candidate.opening));
    }
    FindCellsAtCaps(openings);
    for (const Opening& opening : openings) {
      if (opening.cells.empty()) return Doubt({opening, kTiny});
    }
    std::multimap<std::tuple<int, Cell>, Opening> ranked;
    for (Opening& opening : openings) ranked.emplace(RankOf(opening), std::move(opening));
    std::ranges::move(ranked | std::views::values, openings.begin());
    return openings;
  }

 private:
  // Takes the place of any opening on a side that was found behind it, unless it lies on that side.
  void AddEnd(const End& end) {
    const Patch& patch = end.patch;
    if (end.kind == kFlaw) {
      flow_.warnings.push_back(absl::StrFormat("%s: the hole in the wall at %s is closed",
                                               flow_.name, Text(patch.centre)));
      return;
    }
    std::vector<int> triangles = patch.triangles;
    std::ranges::sort(triangles);
    const auto lies_behind = [&](const Candidate& candidate) {
      const Opening& other = candidate.opening;
      const auto meets = [&](const Cell& cell) {
        const std::optional<Voxels::Hit> hit = voxels_.Cast(cell, Outward(other.side));
        return hit && std::ranges::binary_search(triangles, hit->triangle);
      };
      return other.is_on_side() &&
             4 * std::ranges::count_if(other.cells, meets) > std::ssize(other.cells);
    };
    const auto behind = std::ranges::find_if(candidates_, lies_behind);
    if (behind != candidates_.end() && end.kind != kFlatWall &&
        (end.kind != kOpening || LiesOnSide(patch, behind->opening.side))) {
      behind->opening.triangles = triangles;
      return;
    }
    std::erase_if(candidates_, lies_behind);
    // A cap that is not joined to its rim is found twice.
    const auto is_same = [&](const Candidate& candidate) {
      return Length(Minus(candidate.opening.centre, patch.centre)) < patch.diameter() / 4 &&
             Dot(candidate.opening.normal, patch.normal) > 0.9;
    };
    if (end.kind != kFlatWall && std::ranges::none_of(candidates_, is_same))
      candidates_.push_back({OpeningOf(patch), end.kind});
  }

  // Whether no cell's centre lies beyond it.
  bool LiesOnSide(const Patch& patch, int side) const {
    return std::ranges::all_of(patch.edges, [&](const Patch::Edge& edge) {
      const double at = edge.ends[0][side / 2];
      return (side % 2 == 0 ? at : grid_.extent[side / 2] - at) < 0.5;
    });
  }

  absl::Status Apply(const std::vector<OpeningSettings>& all) {
    std::vector<std::pair<const OpeningSettings*, Opening>> cuts;
    for (const OpeningSettings& given : all) {
      const Vector3 centre = grid_.ToLattice(given.centre);
      Candidate* const found = CandidateAt(centre);
      if (found != nullptr && (found->kind != kRounded || given.role == "wall")) {
        HETD_RETURN_IF_ERROR(WithContext(NameOf(given), Override(given, *found)));
        continue;
      }
      if (given.role == "wall")
        return absl::InvalidArgumentError(NameOf(given) + ": there is no end there to close");
      if (found == nullptr && !given.normal)
        return absl::InvalidArgumentError(NameOf(given) +
                                          ": there is no end there, so it needs a normal");
      // A rounded end is cut where it has its full width.
      cuts.emplace_back(
          &given, Opening{.centre = found != nullptr ? Behind(found->opening) : centre,
                          .normal = given.normal ? Unit(*given.normal) : found->opening.normal});
    }
    for (size_t i = 0; i < cuts.size(); ++i) {
      std::vector<Vector3> others;
      for (const Candidate& candidate : candidates_) {
        if (candidate.kind == kOpening) others.push_back(Behind(candidate.opening));
      }
      for (size_t j = i + 1; j < cuts.size(); ++j) others.push_back(cuts[j].second.centre);
      const auto& [given, plane] = cuts[i];
      HETD_RETURN_IF_ERROR(WithContext(NameOf(*given), Cut(*given, plane, others)));
    }
    return absl::OkStatus();
  }

  Candidate* CandidateAt(const Vector3& place) {
    Candidate* nearest = nullptr;
    double least = 1;
    for (Candidate& candidate : candidates_) {
      const Opening& opening = candidate.opening;
      const Vector3 offset = Minus(place, opening.centre);
      const double diameter = opening.diameter(), height = Dot(offset, opening.normal);
      // A point further in is where the user wants the branch cut.
      const double distance = std::max(Length(offset) / std::max(diameter / 2, 2.0),
                                       height / std::max(diameter / 8, 2.0));
      if (distance < least) std::tie(nearest, least) = std::pair(&candidate, distance);
    }
    return nearest;
  }

  static absl::Status Override(const OpeningSettings& given, Candidate& candidate) {
    Opening& opening = candidate.opening;
    if (opening.given != nullptr) return absl::InvalidArgumentError("that end is given twice");
    opening.given = &given;
    if (candidate.kind == kOddHole) candidate.kind = kOpening;
    if (!given.normal || given.role == "wall") return absl::OkStatus();
    const double cosine = Dot(Unit(*given.normal), opening.normal);
    if (std::abs(cosine) < 0.5) {
      return absl::InvalidArgumentError(
          absl::StrFormat("its normal lies more than 60 degrees from that of the end there, %s",
                          Triple(opening.normal)));
    }
    opening.normal = Scaled(Unit(*given.normal), cosine < 0 ? -1 : 1);
    return absl::OkStatus();
  }

  absl::Status Cut(const OpeningSettings& given, const Opening& plane,
                   const std::vector<Vector3>& others) {
    HETD_ASSIGN_OR_RETURN(Section section,
                          CutSection(flow_.mask(), mesh_, plane.centre, plane.normal, others));
    const auto is_cut_off = [&](const Candidate& candidate) {
      bool was_wet = false, is_wet = false;
      ForEachAround(CellAround(Moved(candidate.opening.centre, candidate.opening.normal, 1.0)),
                    [&](const Cell& cell) {
                      was_wet |= flow_.mask().IsFluid(cell);
                      is_wet |= section.fluid.IndexOf(cell) != CellSet::kAbsent;
                    });
      return was_wet && !is_wet;
    };
    std::erase_if(candidates_, is_cut_off);
    flow_.fluid = std::make_shared<const CellSet>(std::move(section.fluid));
    for (Candidate& candidate : candidates_)
      std::erase_if(candidate.opening.cells,
                    [&](const Cell& cell) { return !flow_.mask().IsFluid(cell); });
    section.opening.given = &given;
    candidates_.push_back({std::move(section.opening)});
    return absl::OkStatus();
  }

  // A cap also takes whatever else lies in its plane and within its rim.
  void FindCellsAtCaps(std::vector<Opening>& openings) const {
    std::vector<Opening*> owners(mesh_.triangles.size());
    for (Opening& opening : openings) {
      if (opening.is_on_side() || opening.triangles.empty()) continue;
      for (const int triangle : opening.triangles) owners[triangle] = &opening;
      const Outline& outline = *opening.outline;
      const auto is_in_plane = [&](const Vector3& corner) {
        return std::abs(outline.HeightOf(corner)) < 0.02;
      };
      for (int triangle = 0; triangle < std::ssize(owners); ++triangle) {
        const auto [a, b, c] = mesh_.CornersOf(triangle);
        if (owners[triangle] == nullptr && is_in_plane(a) && is_in_plane(b) && is_in_plane(c) &&
            outline.Contains(
                outline.Project(Moved(Moved(Scaled(a, 1.0 / 3), b, 1.0 / 3), c, 1.0 / 3)))) {
          owners[triangle] = &opening;
          opening.triangles.push_back(triangle);
        }
      }
    }
    const Mask mask = flow_.mask();
    for (const Voxels::LineFamily& family : voxels_.families()) {
      for (const Voxels::Intersection& hit : family.intersections) {
        if (owners[hit.triangle] == nullptr) continue;
        const Cell before = Moved(family.FootOf(hit.line), family.direction,
                                  static_cast<int64_t>(std::floor(hit.at)));
        for (const Cell& cell : {before, Moved(before, family.direction, 1)}) {
          if (mask.IsFluid(cell)) owners[hit.triangle]->cells.push_back(cell);
        }
      }
    }
    for (Opening& opening : openings) {
      std::ranges::sort(opening.cells);
      opening.cells.erase(std::unique(opening.cells.begin(), opening.cells.end()),
                          opening.cells.end());
    }
  }

  // Those on the box's sides come first, in the order in which they were found, and then the others
  // by z, y and x. An end that finer cells would tell from its side keeps that side's place.
  std::tuple<int, Cell> RankOf(const Opening& opening) const {
    if (opening.is_on_side()) return {opening.side, {}};
    int rank = 6;
    for (int side = 0; side < 6; ++side) {
      const double at = opening.centre[side / 2];
      if (Dot(opening.normal, Outward(side)) < -0.999 &&
          (side % 2 == 0 ? at : grid_.extent[side / 2] - at) < opening.diameter() / 16) {
        rank = side;
      }
    }
    // From the middle of the box and in 999ths of it, so that rounding cannot order twins.
    const Vector3 place = Moved(opening.centre, grid_.extent, -0.5);
    const double step = static_cast<double>(std::ranges::max(grid_.extent)) / 999;
    return {rank,
            {std::llround(place[2] / step), std::llround(place[1] / step),
             std::llround(place[0] / step)}};
  }

  absl::Status Doubt(const Candidate& candidate) const {
    const Opening& opening = candidate.opening;
    const std::string end = absl::StrFormat("at %s, %.3g wide,", Text(opening.centre),
                                            opening.diameter() * grid_.spacing);
    const std::string why =
        candidate.kind == kOddHole ? "the hole " + end + " may be an end or a flaw in the wall"
        : candidate.kind == kRounded
            ? "the flat place " + end + " has no sharp rim, and may be an end or wall"
        : candidate.kind == kClipped ? "the end " + end + " lies partly outside --box"
                                     : "the end " + end + " is narrower than three cells";
    const char* const remedy = candidate.kind == kClipped ? "Move the box, or"
                               : candidate.kind == kTiny
                                   ? "Raise --resolution, or"
                                   : R"(Open it with role = "outlet" or "inlet", or)";
    return absl::InvalidArgumentError(
        absl::StrCat(why, ". ", remedy, " ", HowToClose(opening, grid_)));
  }

  static std::string Triple(const Vector3& v) {
    return absl::StrFormat("(%.6g, %.6g, %.6g)", v[0], v[1], v[2]);
  }
  // In the file's coordinates, to a hundredth of a cell.
  std::string Text(const Vector3& place) const {
    const double step = std::pow(10, std::floor(std::log10(grid_.spacing / 10)));
    Vector3 rounded = grid_.FromLattice(place);
    for (double& x : rounded) x = std::round(x / step) * step + 0.0;
    return Triple(rounded);
  }
  static std::string NameOf(const OpeningSettings& given) {
    return "the opening at " + Triple(given.centre);
  }

  const Voxels& voxels_;
  const ClosedMesh& mesh_;
  const Grid& grid_;
  Case& flow_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::string HowToClose(const Opening& opening, const Grid& grid) {
  const auto [x, y, z] = grid.FromLattice(opening.centre);
  return absl::StrFormat(
      "close it with role = \"wall\", in an [[opening]] of a case file that has "
      "centre = [%.6g, %.6g, %.6g]",
      x, y, z);
}

absl::StatusOr<std::vector<Opening>> FindOpenings(const Settings& settings, const Voxels& voxels,
                                                  const Grid& grid, double width, Case& flow) {
  return OpeningFinder(voxels, grid, flow).Find(settings, width);
}

}  // namespace hetd::flow
