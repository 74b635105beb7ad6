// The reference figures, and quadrature rules on them.
#pragma once

#include <cstdint>
#include <vector>

#include "base/vector3.h"

namespace hetd::fem {

using Point = space::Vector3;

// Each spans 0 to 1 along its axes, except that a pyramid's base spans −1 to 1.
enum class Figure : uint8_t {
  kPoint,
  kLine,
  kTriangle,
  kQuadrangle,
  kTetrahedron,
  kPrism,
  kHexahedron,
  kPyramid
};

struct QuadraturePoint {
  Point at;
  double weight;
};

// A rule with positive weights that is exact for a product of two shape functions of `order`, which
// is 1 or 2.
std::vector<QuadraturePoint> QuadratureOn(Figure figure, int order);

}  // namespace hetd::fem
