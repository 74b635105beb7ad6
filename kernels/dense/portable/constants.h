// What the host and the device code must agree on. program.cc declares each name to the latter.
#pragma once

#include <cstdint>

namespace hetd::dense::portable {

// Every kernel has this one-dimensional group, which any GPU allows.
inline constexpr int kGroupSize = 256;
// A group is often seen as a square of this edge: 16 adjacent elements fill a memory transaction.
inline constexpr int kLanes = 16;
static_assert(kLanes * kLanes == kGroupSize);

// The edge of the block of c that one group of `gemm` computes.
inline constexpr int kGemmBlock = 64;
// The largest triangle that `solve` takes.
inline constexpr int kTriangle = 32;
// The columns that one group of `exchange_rows` takes.
inline constexpr int kExchangeColumns = 16;

// An entry point costs a compilation of its own on PoCL, so operations of one shape share one.
enum Map : int32_t { kFill, kCopy, kAxpy, kSign, kAlternate };
enum Reduction : int32_t { kSum, kDot, kMax };

}  // namespace hetd::dense::portable
