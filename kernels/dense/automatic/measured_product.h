// The product by which a refinement measures its residuals, on the host.
#pragma once

#include "absl/status/status.h"
#include "kernels/dense/primitives/block.h"
#include "scheduler/operation/team.h"

namespace hetd::dense {

// y = a x and sizes = |a| |x|, for a few columns x, in one pass over an a of either layout. `sizes`
// is real. For complex numbers it lies between half of that and all of it.
//
// The sums are compensated, so their errors are about ε sizes for any order and any signs. A plain
// sum of like signs would err by √n times as much, and hide the residual that is wanted. The team
// has no effect on the result.
absl::Status MultiplyAndMeasure(const Block& a, const Block& x, const Block& y, const Block& sizes,
                                scheduler::Team& team);

}  // namespace hetd::dense
