// The host's matrix product. `team` may be null, and has no effect on the result.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "kernels/dense/primitives/primitives.h"
#include "scheduler/operation/team.h"

namespace hetd::dense::cpu {

// Goto's blocking: a sliver of b stays in the first-level cache, a block of a in the second, and a
// band of b in the third.
inline constexpr int64_t kSliverBytes = 4096;  // Along the inner dimension.
inline constexpr int64_t kBandColumns = 2048;
// Up to this many columns of c, packing a costs more than it saves.
inline constexpr int64_t kUnpackedColumns = 32;
inline constexpr int64_t kMatrixVectorColumns = 2;
// Of every microkernel's height and width.
inline constexpr int64_t kSliverMultiple = 48;

absl::Status Multiply(const Product& product, scheduler::Team* team);

// For a left operand that several products share. They must have the same columns of it, and a c
// that is stored by columns.
int64_t PackedElements(ElementType type, int64_t rows, int64_t cols);
absl::Status PackLeft(const Block& a, std::byte* to, scheduler::Team* team);

}  // namespace hetd::dense::cpu
