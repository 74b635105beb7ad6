// The motions that do not strain an elastic body.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/types/span.h"

namespace hetd {

// The translations, and then the rotations about the first point, one after another: 3 vectors in
// two dimensions and 6 in three. Each is laid out as `points` is, with a node's components in turn.
inline std::vector<double> RigidBodyVectors(absl::Span<const double> points, int dimensions) {
  const size_t size = points.size(), rotations = dimensions == 2 ? 1 : 3;
  std::vector<double> vectors((dimensions + rotations) * size);
  for (size_t node = 0; node < size; node += dimensions) {
    for (int axis = 0; axis < dimensions; ++axis) vectors[axis * size + node + axis] = 1;
    for (size_t from = 0; from < rotations; ++from) {
      const size_t to = (from + 1) % dimensions;
      double* const motion = &vectors[(dimensions + from) * size + node];
      motion[from] = points[to] - points[node + to];
      motion[to] = points[node + from] - points[from];
    }
  }
  return vectors;
}

}  // namespace hetd
