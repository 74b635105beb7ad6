// What multigrid cannot tell from a matrix's entries: the errors that cost little energy, which a
// smoother hardly reduces and the coarse levels must therefore represent.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "base/rigid_body_modes.h"

namespace hetd::sparse {

struct NearNullSpace {
  // The unknowns at each node, which have consecutive rows. With 0 the entries decide.
  int block_size = 0;
  // One after another. If there is none, there is a constant for each of a node's unknowns.
  std::vector<double> vectors = {};
};

// `points` has the 2 or 3 coordinates of each node in turn.
inline NearNullSpace RigidBodyModes(absl::Span<const double> points, int dimensions) {
  return {dimensions, RigidBodyVectors(points, dimensions)};
}

}  // namespace hetd::sparse
