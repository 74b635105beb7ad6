// Pairs the faces of a mesh's cells, which finds its boundary and any cell that is folded over its
// neighbour.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "base/disjoint_sets.h"
#include "base/fem/cell.h"
#include "base/large_vector.h"
#include "kernels/fem/mesh.h"

namespace hetd::fem {

// One cell's side of a face.
struct Side {
  // It starts at its least node, and goes on to the lesser of that one's neighbours. So both sides
  // of a face have the same.
  Face face;
  bool is_reversed;  // Whether that order is clockwise from outside the cell.
  int32_t cell;
};

// The faces that only one cell has, in ascending order. It is InvalidArgument if two cells lie on
// the same side of a face.
absl::StatusOr<LargeVector<Side>> FindBoundary(Team& team, const Mesh& mesh);

// Joins the numbers of the cells that share a face.
absl::StatusOr<DisjointSets> JoinAcrossFaces(Team& team, const Mesh& mesh);

}  // namespace hetd::fem
