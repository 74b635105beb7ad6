// The products within a panel, which are tall or deep but never wide, for a team that stands by.
#pragma once

#include "absl/status/status.h"
#include "kernels/dense/primitives/primitives.h"
#include "scheduler/operation/team.h"

namespace hetd::dense::cpu {

// Cuts the longest side, so that each core keeps to its own rows of the panel and the whole takes
// one fork. The result does not depend on the gang's size if α is 1 or -1, and β is 0 or 1.
absl::Status MultiplyInGang(const Product& product, scheduler::Team& gang);

}  // namespace hetd::dense::cpu
