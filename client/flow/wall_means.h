// The means over time of the shear stress at each of a wall's points.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "client/flow/cells.h"

namespace hetd::flow {

struct MeanStress {
  // ½ (1 − |mean of τ| / mean of |τ|): 0 for a stress that keeps its direction, and at most ½.
  double oscillatory_index() const {
    return magnitude > 0 ? std::max(1 - Length(vector) / magnitude, 0.0) / 2 : 0;
  }

  Vector3 vector = {};
  double magnitude = 0;
};

struct WallMeans {
  struct Span {
    double steps = 0;              // That it covers.
    std::vector<MeanStress> sums;  // Each stress times its steps. Empty if there are no steps.
  };

  // The stresses have held for `steps`. Once `open` covers `period`, it becomes `whole`.
  void Add(absl::Span<const Vector3> stresses, double steps, double period);
  // Over the latest whole period, or else what there is of one.
  std::vector<MeanStress> Means() const;

  Span open, whole;
};

}  // namespace hetd::flow
