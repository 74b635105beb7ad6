// Element-wise operations and reductions, over vector.cl.
#pragma once

#include "absl/status/status.h"
#include "kernels/dense/portable/program.h"

namespace hetd::dense::portable {

// y = f(x, y, alpha). An operation on one tile takes it as both x and y.
absl::Status Apply(const Program& program, Map operation, double alpha, const PlacedTile& x,
                   const PlacedTile& y);

// Reduces x, or for kDot x and y, to `result`, in an order that the shape alone decides.
absl::Status Reduce(const Program& program, Reduction reduction, PlacedTile x, const PlacedTile& y,
                    const PlacedTile& result);

absl::Status Norm1(const Program& program, PlacedTile a, const PlacedTile& result);
absl::Status Argmax(const Program& program, const PlacedTile& x, const PlacedTile& index);

}  // namespace hetd::dense::portable
