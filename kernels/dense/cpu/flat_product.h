// Products whose result has few rows. Each element of b is then used so seldom that packing it
// would take as long as the arithmetic, so the microkernel reads it where it lies.
#pragma once

#include "absl/status/status.h"
#include "kernels/dense/primitives/primitives.h"
#include "scheduler/operation/team.h"

namespace hetd::dense::cpu {

// For a c that is stored by columns.
bool IsFlat(const Product& product);
absl::Status MultiplyFlat(const Product& product, scheduler::Team* team);

}  // namespace hetd::dense::cpu
