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
inline constexpr int64_t kMatrixVectorColumns = 4;
// Of every microkernel's height and width.
inline constexpr int64_t kSliverMultiple = 48;

// Of a block of a.
int64_t BlockBytes();

// The least equal parts of `size` that are at most `most`, in multiples of `unit`.
inline int64_t EvenPart(int64_t size, int64_t most, int64_t unit) {
  return RoundUp(CeilDiv(size, CeilDiv(size, most)), unit);
}

// The host rounds roughly only where the left operand has been packed for that.
inline bool IsRough(const Product& product) {
  return product.rounding != Rounding::kExact && product.packed.data != nullptr;
}

absl::Status Multiply(const Product& product, scheduler::Team* team);

// For a left operand that several products share. They must have the same columns of it, the same
// rounding, and a c that is stored by columns.
int64_t PackedElements(ElementType type, int64_t rows, int64_t cols,
                       Rounding rounding = Rounding::kExact);
absl::Status PackLeft(const Block& a, std::byte* to, scheduler::Team* team,
                      Rounding rounding = Rounding::kExact);

}  // namespace hetd::dense::cpu
