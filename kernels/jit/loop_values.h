// What the executor and the generated code tell each other about one launch. The dialect's
// preludes declare the same layouts.
#pragma once

#include <array>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/jit/signature.h"

namespace hetd::jit {

enum class Reduction : int32_t { kNone = 0, kSum = 1, kMin = 2, kMax = 3 };

// The iterations [first, end) on each axis. An axis that the kernel lacks is [0, 1).
struct Box {
  bool operator==(const Box&) const = default;

  int64_t extent(int axis) const { return end[axis] - first[axis]; }
  int64_t size() const { return extent(0) * extent(1) * extent(2); }

  std::array<int64_t, kMaxDimensions> first = {0, 0, 0};
  std::array<int64_t, kMaxDimensions> end = {1, 1, 1};
};

// What an iteration may touch of an array. If its last index is k, those are the elements from
// k * part - margin up to (k + 1) * part + margin, as far as the array has them.
struct Window {
  bool operator==(const Window&) const = default;

  static Window Whole(int64_t size) { return {size, 0, size}; }
  bool is_whole() const { return part == 0; }

  int64_t size = 0;
  int64_t part = 0;
  int64_t margin = 0;
};

// All of a launch that its subscripts can depend on. The lists have a place for each parameter.
struct LoopValues {
  bool operator==(const LoopValues&) const = default;

  Box box;
  absl::InlinedVector<int64_t, 8> integers;
  absl::InlinedVector<Window, 8> windows;
};

// The first thing that went wrong.
struct Fault {
  enum class Kind : int64_t {
    kNone = 0,
    kOutside = 1,
    kOverflow = 2,
    kUnrepeated = 3,  // An index was clamped, and then was inside when the iterations ran again.
    kAtomicOverflow = 4,  // Of element `index` of `array`.
  };

  Kind kind = Kind::kNone;
  // At `line`, `index` was not in [first, end) of CheckedKernel::arrays[array]. For a null
  // pointer, both ends are 0.
  int64_t line = 0;
  int64_t array = 0;
  int64_t index = 0;
  int64_t first = 0;
  int64_t end = 0;
};

}  // namespace hetd::jit
