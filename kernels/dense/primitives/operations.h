// The names of the primitives' operations, which portable source shares. An entry point costs a
// compilation of its own on PoCL, so operations of one shape share one.
#pragma once

#include <cstdint>

namespace hetd::dense {

// Element by element, with scalars α and β.
enum Mapping : int32_t {
  kFill,       // y = α
  kCopy,       // y = x
  kAxpy,       // y += α x
  kScale,      // y = α y
  kSwap,       // (x, y) = (y, x)
  kRotate,     // (x, y) = (α x + β y, α y - conj(β) x)
  kTimes,      // y = x y
  kRealPart,   // y = Re y
  kUnitLower,  // y = x below the diagonal, 1 on it and 0 above
  kSign,       // y = α y / |y|, or α where y is 0
  kAlternate,  // y[i] = (-1)ⁱ (1 + i / max(rows - 1, 1)) α
  kHead,       // y = x, rounded to 11 bits in f32
  kTail,       // y = x - that
};

// Sizes of a column. All keep a NaN.
enum Measure : int32_t {
  kSumOfModuli,  // Σ |x|
  kSumOfParts,   // Σ |Re x| + |Im x|
  kLargest,      // max |Re x| + |Im x|
  kLength,       // √(Σ |x|²), with no needless overflow or underflow
};

// The elements (i, j) of a matrix that an operation takes: all, i ≥ j, or i ≤ j.
enum Shape : int32_t { kWhole, kLowerPart, kUpperPart };

// What a factor's diagonal must be, besides finite.
enum PivotRule : int32_t { kNonzero, kPositive };

// Squares that sum to between `least` and `most` have lost nothing to underflow or overflow.
// Numbers whose squares do not are safe once multiplied, or divided, by the power of two `boost`.
struct SafeSquares {
  double least, most, boost;
};
inline constexpr SafeSquares kSafeInF32{0x1p-80, 0x1p100, 0x1p90};
inline constexpr SafeSquares kSafeInF64{0x1p-800, 0x1p800, 0x1p700};

}  // namespace hetd::dense
