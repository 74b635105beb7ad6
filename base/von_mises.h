// The equivalent stress of a ductile material.
#pragma once

#include <cmath>

namespace hetd::space {

// Of xx, yy, zz, xy, yz and zx.
inline double VonMises(const double* stress) {
  double sum = 0;
  for (int m = 0; m < 3; ++m) {
    const double difference = stress[m] - stress[(m + 1) % 3];
    sum += difference * difference / 2 + 3 * stress[3 + m] * stress[3 + m];
  }
  return std::sqrt(sum);
}

}  // namespace hetd::space
