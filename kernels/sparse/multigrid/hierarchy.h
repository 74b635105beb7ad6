// Algebraic multigrid by smoothed aggregation: the levels, as they are built once and then kept.
//
// Each level's equations are multiplied by D⁻¹, the inverse of their block diagonal. Every vector
// of a cycle is then in the units of the solution, every entry is near 1 whatever the scales of the
// rows, and a step of the smoother is one product.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/sparse/multigrid/near_null_space.h"
#include "kernels/sparse/multigrid/packed_matrix.h"

namespace hetd::sparse::multigrid {

struct Hierarchy {
  struct Stage {
    // D⁻¹ A, or on a level that is solved directly A⁻¹ D.
    PackedMatrix a;
    std::vector<double> weights;  // The smoother's. There are none if it is solved directly.
    // To and from the next level, if there is one.
    std::optional<PackedMatrix> restriction, prolongation;
  };

  std::vector<std::shared_ptr<scheduler::Buffer>> buffers() const;

  // D⁻¹ / scale, in the system's type. `scale` is a power of two that keeps its results near 1.
  PackedMatrix entry;
  double scale = 1;
  double overcorrection = 1;  // The factor for what a level takes from the next.
  std::vector<Stage> stages;
  // Multigrid is of little use in either case. The second is a last level that is neither small nor
  // dominated by its diagonal.
  bool is_indefinite = false, has_stalled = false;
};

struct BuildOptions {
  // Its block size divides the order, its vectors are finite, and there are at most kMaxBlockSize
  // of either.
  const NearNullSpace& modes;
  bool is_symmetric;
  // Up to this, relative to that of their magnitudes, a sum of entries counts as zero.
  double noise;
  bool is_singular = false;
  // It gives up at the first sign that the matrix is indefinite, and leaves no stages.
  bool must_be_definite = false;
  // Whether the method suffers if rounding makes the cycle less than a linear map.
  bool must_be_linear = false;
};

// For a square matrix with no zero on its diagonal. It computes in f64, and stores in f32 where
// that is safe. The result does not depend on the team. A lack of memory is ResourceExhausted.
template <typename T>
absl::StatusOr<Hierarchy> BuildHierarchy(scheduler::Team& team, const SlicedRows<T>& a,
                                         const BuildOptions& options);

}  // namespace hetd::sparse::multigrid
