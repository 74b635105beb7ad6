// How far a level's matrix is from symmetric.
#pragma once

#include <cmath>
#include <cstdint>

namespace hetd::sparse::multigrid {

// Σ |a_ij − a_ji| / Σ (|a_ij| + |a_ji|) between nodes, averaged over a sample of the rows. It is 1
// for pure upwinding.
double AsymmetryOf(const auto& level) {
  constexpr int64_t kSamples = 251, kMaxSampledRow = 400;
  double total = 0;
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    const int64_t i = sample * 2654435761 % level.order();
    double differences = 0, magnitudes = 0;
    int64_t count = 0;
    level.a.ForEachIn(i, [&](int64_t j, double own) {
      if (j / level.block_size == i / level.block_size || ++count > kMaxSampledRow) return;
      double theirs = 0;
      level.a.ForEachIn(j, [&](int64_t k, double value) { theirs += k == i ? value : 0; });
      differences += std::abs(own - theirs);
      magnitudes += std::abs(own) + std::abs(theirs);
    });
    total += magnitudes > 0 ? differences / magnitudes : 0;
  }
  return total / kSamples;
}

}  // namespace hetd::sparse::multigrid
