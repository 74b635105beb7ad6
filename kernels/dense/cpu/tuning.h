// Lets measurement choose, for each machine, between hetd's own product and the library's.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "kernels/dense/primitives/primitives.h"
#include "scheduler/operation/autotuner.h"
#include "scheduler/operation/launch.h"

namespace hetd::dense::cpu {

// "gemm" and "update", each in "f32" and "f64", for the host only.
const std::vector<scheduler::Tunable>& Tunables();

// By the faster of the two if the product is real, whole and large, and otherwise by hetd's own.
absl::Status MultiplyByWinner(const scheduler::Launch& launch, const Product& product);

}  // namespace hetd::dense::cpu
