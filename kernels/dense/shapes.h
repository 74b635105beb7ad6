// Checks on the types and shapes of a dense call's tiles, shared by kernels and algorithms.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "scheduler/operation/call.h"

namespace hetd::dense {

// A tile's type follows from its name. "pivots", "index" and "info" are i32. "size" is the real
// type of the call's precision, "norm" and "rcond" are of either real type, and "low" is the call's
// type in f32. All others are of one real or complex type. Every stride fits in the integers of
// BLAS.
absl::Status CheckTypes(const scheduler::Call& call);

// That, and every size fits too.
absl::Status CheckBlasTiles(const scheduler::Call& call);

absl::Status CheckShape(const scheduler::Call& call, int tile, int64_t rows, int64_t cols);

// What kernels and algorithms of the same name have in common. Limits on size are not checked.
inline absl::Status AnyShape(const scheduler::Call&) { return absl::OkStatus(); }
absl::Status CheckPair(const scheduler::Call& call);       // (x, y) of one shape.
absl::Status CheckCopy(scheduler::Call& call);             // Their types too.
absl::Status CheckDot(const scheduler::Call& call);        // (x, y, result)
absl::Status CheckReduction(const scheduler::Call& call);  // (x, result)
absl::Status CheckArgmax(const scheduler::Call& call);     // (x, index)
absl::Status CheckProduct(const scheduler::Call& call);    // (a, b, c)
absl::Status CheckGemm(scheduler::Call& call);             // (a, b, c; alpha, beta)
// Tile 0 has at least as many rows as columns.
absl::Status CheckTall(const scheduler::Call& call);
// Tile 0 is square, and tile `rhs` has as many rows.
absl::Status CheckSystem(const scheduler::Call& call, int rhs);

template <int kRightHandSide>
absl::Status CheckSquare(const scheduler::Call& call) {
  return CheckSystem(call, kRightHandSide);
}

// Tile 1 has an element for each of tile 0's diagonal.
absl::Status CheckDiagonal(const scheduler::Call& call);
// Tile `other` has as many rows as tile 0.
template <int kOther>
absl::Status CheckHeight(const scheduler::Call& call) {
  return CheckShape(call, kOther, call.tile(0).rows(), call.tile(kOther).cols());
}

// The first failure of these.
template <auto... kChecks>
absl::Status All(scheduler::Call& call) {
  absl::Status status;
  ((status = status.ok() ? kChecks(call) : status), ...);
  return status;
}

}  // namespace hetd::dense
