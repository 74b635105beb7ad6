// A level's smoother: a few steps x += w D⁻¹ (b − A x), each with its own weight. They are products
// with the matrix and nothing else, so any number of cores or work-items give the same result.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "kernels/sparse/multigrid/level.h"
#include "kernels/sparse/multigrid/packed_matrix.h"

namespace hetd::sparse::multigrid {

// A little more than the spectral radius of `scaled`, which is the level's D⁻¹ A.
absl::StatusOr<double> BoundSpectrum(scheduler::Team& team, const Level& level,
                                     const PackedMatrix& scaled, bool is_symmetric);

// Those of Chebyshev's polynomial, or equal ones if the eigenvalues need not be real.
std::vector<double> SmootherWeights(double radius, int degree, bool is_symmetric);

}  // namespace hetd::sparse::multigrid
