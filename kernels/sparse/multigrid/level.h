// One level of a hierarchy while it is being built.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "base/large_vector.h"
#include "kernels/sparse/storage/block_rows.h"

namespace hetd::sparse::multigrid {

// All but its matrix, whose form depends on the size of the blocks.
struct Level {
  int64_t order() const { return nodes * block_size; }

  int64_t nodes = 0;
  int block_size = 1;
  // The near null space: a row of `mode_count` numbers for each unknown.
  int mode_count = 1;
  LargeVector<double> modes = {};
  // For each unknown, the diagonal of the finest level that it stands for. Its own diagonal is what
  // is left of that after cancellation, so rounding errors are in proportion to this.
  LargeVector<double> masses = {};
  // D and D⁻¹: a block for each node. The second ignores unknowns that have no energy.
  LargeVector<double> diagonal = {}, inverse = {};
};

struct BlockLevel : Level {
  BlockLevel(BlockRows matrix, int modes_at_node)
      : Level{.nodes = matrix.nodes(), .block_size = matrix.height, .mode_count = modes_at_node},
        a(std::move(matrix)) {}

  BlockRows a;
};

// From the next level to this one.
struct Prolongation {
  BlockRows p;
  LargeVector<double> coarse_modes = {};
};

// What inverting has shown of a matrix.
struct Definiteness {
  static Definiteness Of(absl::Span<const Definiteness> parts);
  void Add(const Definiteness& other);
  bool is_indefinite() const { return has_positive && has_negative; }

  bool has_positive = false, has_negative = false;  // Among the pivots.
  double condition = 1;  // The most that a mass times the inverse's diagonal comes to.
};

// Inverts a dense matrix of order n in place, with pivots from the diagonal. One below `noise`
// times its mass counts as zero, and the result is then a generalised inverse.
Definiteness InvertDense(int n, double* a, const double* masses, double noise);

// Turns the generalised inverse of a symmetric `a` into the one that neither takes nor gives any
// part of a null vector, as the masses weigh that. The other holds single unknowns at 0, and so
// answers the least incompatibility with the large response to a point load.
void RemoveNullSpace(int64_t n, const double* a, const double* masses, double* inverse);

// Sets `diagonal` and `inverse`, and on the finest level `masses` too.
absl::StatusOr<Definiteness> InvertDiagonal(scheduler::Team& team, double noise, BlockLevel& level);

}  // namespace hetd::sparse::multigrid
