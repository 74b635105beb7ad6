// What one pass over a square matrix tells of the way to solve with it.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/dense/primitives/block.h"
#include "scheduler/operation/team.h"

namespace hetd::dense {

// The factors by which a matrix's rows and columns are multiplied: powers of two, or none at all.
struct Scales {
  std::vector<double> rows, cols;
};

struct Survey {
  // Also rounds `a` into `single`, unless that is null. Both are on the host, and stored by
  // columns. It refuses a matrix whose 1-norm is not finite, or that of the transpose if
  // `is_transposed`.
  static absl::StatusOr<Survey> Of(const Block& a, bool is_transposed, const Block* single,
                                   scheduler::Team& team);

  // Sets `single` to the equilibrated matrix, and keeps it Hermitian if `symmetrically`. If it
  // `holds_a` and a needs no scaling, that costs nothing. Returns none for a matrix that it cannot
  // scale, such as one with a row of zeros.
  absl::StatusOr<std::optional<Scales>> Equilibrate(const Block& a, bool symmetrically,
                                                    bool holds_a, const Block& single,
                                                    scheduler::Team& team) const;

  double norm_1 = 0;
  double norm_infinity = 0;
  // It is Hermitian, with a positive diagonal.
  bool may_be_definite = false;
  // In every column, the diagonal is several times the length of all the rest. Then the updates of
  // an LU are small beside the matrix, and so are their rounding errors.
  bool is_dominant = false;
  std::vector<double> row_sums, col_sums;  // Of moduli, in the matrix as it is stored.
};

}  // namespace hetd::dense
