// The host's products for Rounding::kNormwise and kCoarse, in f32 and cf32. They read the left
// operand only from its packed copy, so no result depends on how a product is cut up or shared.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "kernels/dense/cpu/rough_kernels.h"
#include "kernels/dense/primitives/primitives.h"
#include "scheduler/operation/team.h"

namespace hetd::dense::cpu {

// The fastest on this processor that keeps to `rounding`, which is not kExact.
const RoughKernel& KernelFor(Rounding rounding);
// Whether kCoarse is faster than kNormwise here.
bool HasFastBf16();

int64_t RoughPackedElements(const RoughKernel& kernel, ElementType type, int64_t rows,
                            int64_t cols);
absl::Status PackRough(const RoughKernel& kernel, const Block& a, std::byte* to,
                       scheduler::Team* team);

// For a real α, β = 1, a c that is stored by columns, and a shape that is not kUpperPart.
absl::Status MultiplyRough(const RoughKernel& kernel, const Product& product,
                           scheduler::Team* team);

}  // namespace hetd::dense::cpu
