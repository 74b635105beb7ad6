// What the host and the device code must agree on. program.cc declares each name to the latter.
#pragma once

namespace hetd::dense::portable {

// Every kernel has this one-dimensional group, which any GPU allows.
inline constexpr int kGroupSize = 256;
// A group is often seen as a square of this edge: 16 adjacent elements fill a memory transaction.
inline constexpr int kLanes = 16;
static_assert(kLanes * kLanes == kGroupSize);

// The edge of the block of c that one group of `gemm` computes.
inline constexpr int kGemmBlock = 64;
// The largest triangle that `triangular` takes.
inline constexpr int kTriangle = 32;
// The columns that one group of `exchange_rows` takes.
inline constexpr int kExchangeColumns = 16;
// The elements that one group of `search` takes.
inline constexpr int kSearchLength = 4096;
// What `search` looks for, if not the breach of a PivotRule.
inline constexpr int kArgmax = -1;
// The columns that one group takes in the kernels of redo.cl.
inline constexpr int kRedoColumns = 16;

}  // namespace hetd::dense::portable
