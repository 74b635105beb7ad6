#include "client/flow/router.h"

#include <algorithm>
#include <utility>

namespace hetd::flow {

Router::Router(std::shared_ptr<const Voxels> voxels, std::vector<Opening> openings)
    : voxels_(std::move(voxels)),
      openings_(std::move(openings)),
      owners_(voxels_->mesh().triangles.size(), -1) {
  for (int i = 0; i < std::ssize(openings_); ++i) {
    for (const int triangle : openings_[i].triangles) owners_[triangle] = i;
    for (const Cell& cell : openings_[i].cells) openings_at_[cell].push_back(i);
  }
}

bool Router::Touches(const Cell& cell, int opening) const {
  return std::ranges::binary_search(openings_[opening].cells, cell);
}

void Router::LeaveBy(int opening, Crossing& crossing) const {
  const Outline& outline = *openings_[opening].outline;
  const Outline::Point from = outline.Project(CentreOf(crossing.cell));
  const Outline::Point to = outline.Project(CentreOf(Moved(crossing.cell, crossing.step, 1)));
  if (outline.Contains(to)) {
    crossing.surface = opening + 1;
  } else {
    crossing.distance = outline.Meet(from, to).value_or(0.5);
  }
}

std::optional<Voxels::Hit> Router::Route(Crossing& crossing) const {
  const Cell& cell = crossing.cell;
  const std::optional<Voxels::Hit> hit = voxels_->Cast(cell, crossing.step);
  Cell step = crossing.step;  // Without what leaves through a side's opening.
  if (const auto near = openings_at_.find(cell); near != openings_at_.end()) {
    for (const int i : near->second) {
      const Opening& opening = openings_[i];
      if (opening.is_on_side()) {
        if (Dot(step, Outward(opening.side)) <= 0) continue;
        step[opening.side / 2] = 0;
        if (!Touches(Moved(cell, step, 1), i)) continue;
        crossing.surface = i + 1;
        return std::nullopt;
      }
      const double height = opening.outline->HeightOf(CentreOf(cell));
      const double beyond = opening.outline->HeightOf(CentreOf(Moved(cell, crossing.step, 1)));
      const bool leaves = opening.triangles.empty()
                              ? beyond <= 0 && (!hit || hit->distance * (height - beyond) > height)
                              : hit && owners_[hit->triangle] == i;
      if (!leaves) continue;
      LeaveBy(i, crossing);
      return std::nullopt;
    }
  }
  const std::optional<Voxels::Hit> aside = step == crossing.step ? hit : voxels_->Cast(cell, step);
  if (aside) crossing.distance = aside->distance;
  return hit && aside && hit->distance == aside->distance ? hit : std::nullopt;
}

}  // namespace hetd::flow
