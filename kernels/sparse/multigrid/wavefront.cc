// The items are cut into ranges. In each, every stage follows the one before at a distance of
// `reach`, and stops that much further short of both ends. The wedges that this leaves between the
// ranges come afterwards.
#include "kernels/sparse/multigrid/wavefront.h"

#include <algorithm>

#include "base/status_macros.h"

namespace hetd::sparse::multigrid {
namespace {

// From one end of a wedge to the other.
int64_t WedgeOf(const Wavefront& front) { return int64_t{2} * (front.stages - 1) * front.reach; }

}  // namespace

bool Wavefront::Suits(const scheduler::Team& team) const {
  return stages > 1 && items >= team.size() * std::max(2 * WedgeOf(*this), 4 * grain);
}

absl::Status Wavefront::Run(scheduler::Team& team, Body body) const {
  // Several ranges for each worker even out their speeds, and more wedges cost more.
  constexpr int64_t kWedgesInRange = 4, kGrainsInRange = 32;
  const int64_t width = std::max(kWedgesInRange * WedgeOf(*this), kGrainsInRange * grain);
  const int64_t ranges = std::max<int64_t>(items / width / team.size(), 1) * team.size();
  const auto sweep = [&](int64_t range) {
    const int64_t first = items * range / ranges, end = items * (range + 1) / ranges;
    for (int64_t front = first; front < end + (stages - 1) * reach; front += grain) {
      for (int stage = 0; stage < stages; ++stage) {
        const int64_t lag = stage * reach;
        const int64_t from = std::max(front - lag, first > 0 ? first + lag : 0);
        const int64_t to = std::min(front + grain - lag, end < items ? end - lag : items);
        if (from < to) body(stage, from, to);
      }
    }
  };
  HETD_RETURN_IF_ERROR(team.Share(ranges, [&](int64_t first, int64_t end) {
    for (int64_t range = first; range < end; ++range) sweep(range);
  }));
  if (ranges == 1) return absl::OkStatus();
  return team.Share(ranges - 1, [&](int64_t first, int64_t end) {
    for (int64_t wedge = first; wedge < end; ++wedge) {
      const int64_t middle = items * (wedge + 1) / ranges;
      for (int stage = 1; stage < stages; ++stage)
        body(stage, middle - stage * reach, middle + stage * reach);
    }
  });
}

}  // namespace hetd::sparse::multigrid
