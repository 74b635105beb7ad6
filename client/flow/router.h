// What each link that leaves a vessel's fluid meets: an opening, or the wall at some distance.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "client/flow/opening.h"
#include "client/flow/voxels.h"

namespace hetd::flow {

// Beyond an opening, the wall is taken to run straight on.
class Router {
 public:
  // Opening i is made of surface i + 1.
  Router(std::shared_ptr<const Voxels> voxels, std::vector<Opening> openings);

  const std::vector<Opening>& openings() const { return openings_; }
  bool IsCap(int triangle) const { return owners_[triangle] >= 0; }

  // Sets the crossing's surface or its distance. Returns the hit, if it is on the surface's own
  // wall.
  std::optional<Voxels::Hit> Route(Crossing& crossing) const;

 private:
  bool Touches(const Cell& cell, int opening) const;
  void LeaveBy(int opening, Crossing& crossing) const;

  std::shared_ptr<const Voxels> voxels_;
  std::vector<Opening> openings_;
  std::vector<int> owners_;  // By triangle: the opening whose cap it is, or -1.
  absl::flat_hash_map<Cell, absl::InlinedVector<int, 2>> openings_at_;
};

}  // namespace hetd::flow
