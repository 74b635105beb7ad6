// The pressure on an inlet, from what its links exchange.
//
// A link's two populations add up to twice their equilibrium's even part, and differ by the inlet's
// speed. In a mean that is weighted by the area that each link stands for, the viscous stress
// cancels.
#pragma once

#include <array>
#include <cmath>

#include "base/vector3.h"
#include "kernels/lbm/fluid.h"

namespace hetd::lbm {

class InletGauge {
 public:
  InletGauge() = default;
  // Only the direction of `velocity` counts.
  InletGauge(int dimensions, Collision collision, const Vector3& velocity) {
    const double speed = space::Length(velocity);
    for (int k = 1; k < std::ssize(DirectionsOf(dimensions)); ++k) {
      const Cell& c = DirectionsOf(dimensions)[k];
      const double cosine = std::abs(space::Dot(c, velocity)) / speed, w = WeightOf(dimensions, k);
      if (!(cosine > 1e-3)) continue;
      // As Kinetic in links.cl, for a speed of 1.
      double kinetic = 4.5 * cosine * cosine - 1.5;
      for (int axis = 0; axis < 3 && dimensions == 3 && collision == Collision::kCumulant; ++axis)
        kinetic += c[axis] != 0 ? 0 : (k > 6 ? 1.5 : -1.5) * std::pow(velocity[axis] / speed, 2);
      terms_[k] = {w * cosine, cosine / 6, kinetic / (108 * w * cosine)};
    }
  }

  double WeightOfLink(int direction) const { return terms_[direction].weight; }
  // The link's pressure times its weight. `sum` is less that of the fluid at rest.
  double Weighted(int direction, double sum, double difference) const {
    return terms_[direction].of_sum * sum - terms_[direction].of_square * difference * difference;
  }

 private:
  struct Term {
    double weight, of_sum, of_square;
  };

  std::array<Term, std::size(kD3Q19)> terms_ = {};
};

}  // namespace hetd::lbm
