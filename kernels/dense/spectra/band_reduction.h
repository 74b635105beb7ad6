// The first stage of a reduction: from a dense matrix to a band, by products, on any device.
#pragma once

#include <cstdint>

#include "kernels/dense/workspace.h"

namespace hetd::dense {

struct BandShape {
  // For a matrix whose shorter side is n. `tile` is the edge that the user wants, or 0.
  static BandShape For(int64_t n, int64_t tile, const Machine& machine);

  int64_t band;  // Both sides of the matrix are multiples of it.
  int64_t edge;  // Of the block columns, and also a multiple of it.
};

// a = Q B Qᴴ for a Hermitian a, of which each block column is stored from the top of its square on
// the diagonal. The lower half of B takes its place, and below B lies the QR factorisation's form
// of the part of Q that is not the identity.
TaskStream ReduceHermitian(Tile a, Tile tau, BandShape shape, Workspace* room);

// Reflectors as a QR factorisation leaves them.
struct Householder {
  Tile v;
  Tile tau;
};

// left.v = Q B Pᴴ for a matrix with at least as many rows as columns, and an upper band B. B and Q
// take its place. `right` gets P, below its first `band` rows. If right.v has only `band` columns,
// P is not kept.
TaskStream ReduceGeneral(Householder left, Householder right, BandShape shape, Workspace* room);

// target = Q target, or with the conjugate of Q.
TaskStream ApplyHouseholder(Householder q, bool conjugates, Tile target, Machine machine);

}  // namespace hetd::dense
