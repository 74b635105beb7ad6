#include "client/flow/wall_means.h"

#include <algorithm>
#include <utility>

namespace hetd::flow {

void WallMeans::Add(absl::Span<const Vector3> stresses, double steps, double period) {
  if (steps <= 0) return;
  steps = std::min(steps, period - open.steps);
  open.steps += steps;
  open.sums.resize(stresses.size());
  for (size_t i = 0; i < stresses.size(); ++i) {
    open.sums[i].vector = Moved(open.sums[i].vector, stresses[i], steps);
    open.sums[i].magnitude += steps * Length(stresses[i]);
  }
  if (open.steps < period * (1 - 1e-9)) return;
  whole = std::exchange(open, {});
  whole.steps = period;
}

std::vector<MeanStress> WallMeans::Means() const {
  const Span& span = whole.steps > 0 ? whole : open;
  std::vector<MeanStress> means(span.sums.size());
  std::ranges::transform(span.sums, means.begin(), [&](const MeanStress& sum) {
    return MeanStress{Scaled(sum.vector, 1 / span.steps), sum.magnitude / span.steps};
  });
  return means;
}

}  // namespace hetd::flow
