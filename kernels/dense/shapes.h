// Checks on the types and shapes of a dense call's tiles, shared by kernels and algorithms.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "scheduler/call.h"

namespace hetd::dense {

// For a call that has no tile of pivots or indices.
inline constexpr int kNoIndexTile = -1;

// All tiles are f32, or all f64, except that tile `index_tile` is i32.
absl::Status CheckTypes(const scheduler::Call& call, int index_tile = kNoIndexTile);

// Every stride that a tile uses fits in the 32-bit integers of BLAS.
absl::Status CheckStrides(const scheduler::Call& call);

// Both of those, and every size fits too.
absl::Status CheckBlasTiles(const scheduler::Call& call, int index_tile = kNoIndexTile);

absl::Status CheckShape(const scheduler::Call& call, int tile, int64_t rows, int64_t cols);

// What kernels and algorithms of the same name have in common. Limits on size are not checked.
absl::Status CheckPair(const scheduler::Call& call);       // (x, y) of one shape.
absl::Status CheckDot(const scheduler::Call& call);        // (x, y, result)
absl::Status CheckReduction(const scheduler::Call& call);  // (x, result)
absl::Status CheckGemm(scheduler::Call& call);             // (a, b, c; alpha, beta)
// Tile 0 is square, and tile `rhs` has as many rows.
absl::Status CheckSystem(const scheduler::Call& call, int rhs);

}  // namespace hetd::dense
