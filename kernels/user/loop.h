// A ParallelFor or ParallelReduce, as a client asks for it and as its tasks carry it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "kernels/jit/entries.h"
#include "scheduler/call.h"

namespace hetd::user {

// A promise about an array: the iterations whose last index is k touch only its elements from
// (k - halo) * elements up to (k + 1 + halo) * elements. To a kernel, a complex array is its parts.
struct Tiling {
  int64_t elements = 0;  // 0 divides the array evenly.
  int64_t halo = 0;
};

struct Argument {
  std::optional<scheduler::Scalar> value;  // If not set, it is an array.
  scheduler::Tile array;
  std::optional<Tiling> tiling;
};

struct Loop {
  jit::Reduction reduction = jit::Reduction::kNone;
  std::vector<int64_t> range;
  std::vector<Argument> arguments;
  scheduler::Tile result;  // Of a reduction.
};

// The scalars of a loop's call: the reduction, the box, and two for each parameter. The operands
// are the arrays in order, and then a reduction's result.
class LoopScalars {
 public:
  // A value is in `first`. An array has its Tiling in both, or zeros if it has none; in the call of
  // a piece, `first` counts the elements that precede the operand.
  struct Pair {
    scheduler::Scalar first = scheduler::Scalar::Integer(0);
    scheduler::Scalar second = scheduler::Scalar::Integer(0);
  };

  static void Begin(jit::Reduction reduction, const jit::Box& box, scheduler::Call& call) {
    call.scalars.push_back(scheduler::Scalar::Integer(static_cast<int64_t>(reduction)));
    for (int axis = 0; axis < jit::kMaxDimensions; ++axis) {
      Append(
          {scheduler::Scalar::Integer(box.first[axis]), scheduler::Scalar::Integer(box.end[axis])},
          call);
    }
  }
  static void Append(const Pair& pair, scheduler::Call& call) {
    call.scalars.insert(call.scalars.end(), {pair.first, pair.second});
  }

  explicit LoopScalars(absl::Span<const scheduler::Scalar> scalars) : scalars_(scalars) {}

  jit::Reduction reduction() const { return static_cast<jit::Reduction>(scalars_[0].integer()); }
  jit::Box box() const {
    jit::Box box;
    for (int axis = 0; axis < jit::kMaxDimensions; ++axis) {
      box.first[axis] = At(axis).first.integer();
      box.end[axis] = At(axis).second.integer();
    }
    return box;
  }
  Pair parameter(size_t index) const { return At(jit::kMaxDimensions + index); }

 private:
  Pair At(size_t pair) const { return {scalars_[1 + 2 * pair], scalars_[2 + 2 * pair]}; }

  absl::Span<const scheduler::Scalar> scalars_;
};

// Calls `function` with a zero of the C++ type that `type` stands for.
template <typename Function>
auto WithType(scheduler::ElementType type, const Function& function) {
  if (type == scheduler::ElementType::kF32) return function(float{});
  if (type == scheduler::ElementType::kI32) return function(int32_t{});
  if (type == scheduler::ElementType::kI64) return function(int64_t{});
  return function(double{});
}

template <typename T>
T ValueAs(const scheduler::Scalar& value) {
  return value.is_integer() ? static_cast<T>(value.integer()) : static_cast<T>(value.real());
}

template <typename T>
T Identity(jit::Reduction reduction) {
  using Limits = std::numeric_limits<T>;
  if (reduction == jit::Reduction::kSum) return 0;
  if (reduction == jit::Reduction::kMin)
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
}

}  // namespace hetd::user
