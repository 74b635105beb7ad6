// A level with one unknown at each node and one mode. Its matrix is sliced, so that the set-up
// works on a row in each lane of a vector, and the finest level reads the system's own.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "base/rounding.h"
#include "kernels/sparse/multigrid/level.h"
#include "kernels/sparse/storage/slices.h"

namespace hetd::sparse::multigrid {

// Its vectors go on to the end of the last slice. `modes` is empty if the mode is a constant.
struct ScalarLevel : Level {
  // `a` must outlive the level. `mode` may be empty.
  template <typename T>
  static absl::StatusOr<ScalarLevel> Finest(scheduler::Team& team, const SlicedRows<T>& a,
                                            absl::Span<const double> mode);
  // From a level whose blocks are single numbers.
  static absl::StatusOr<ScalarLevel> Of(scheduler::Team& team, const BlockLevel& level);

  int64_t padded_nodes() const { return RoundUp(nodes, kSlice); }

  SlicedRows<double> a = {};
  // What `a` refers to, unless it is the system's.
  LargeVector<Slice> slices = {};
  LargeVector<int32_t> offsets = {};
  LargeVector<double> values = {};
};

// Sets `diagonal` and `inverse`, and on the finest level `masses` too.
absl::StatusOr<Definiteness> InvertDiagonal(scheduler::Team& team, double noise,
                                            ScalarLevel& level);

}  // namespace hetd::sparse::multigrid
