// The host's matrix product. `team` may be null, and has no effect on the result.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "kernels/dense/primitives.h"
#include "scheduler/team.h"

namespace hetd::dense::cpu {

absl::Status Multiply(const Product& product, scheduler::Team* team);

// For a left operand that several products share. They must have the same columns of it, and a c
// that is stored by columns.
int64_t PackedElements(ElementType type, int64_t rows, int64_t cols);
absl::Status PackLeft(const Block& a, std::byte* to, scheduler::Team* team);

}  // namespace hetd::dense::cpu
