// A ParallelFor or ParallelReduce, as a client asks for it and as its tasks carry it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <type_traits>
#include <vector>

#include "absl/types/span.h"
#include "kernels/jit/loop_values.h"
#include "kernels/jit/types.h"
#include "scheduler/operation/call.h"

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

// The scalars of a loop's call: the reduction, the box, and four for each parameter. The operands
// are the arrays in order, and then a reduction's result.
class LoopScalars {
 public:
  struct Parameter {
    // In the call of a piece, an array's counts the elements that precede the operand.
    scheduler::Scalar value = scheduler::Scalar::Integer(0);
    jit::Window window;
  };

  static void Begin(jit::Reduction reduction, const jit::Box& box, scheduler::Call& call) {
    AppendIntegers({static_cast<int64_t>(reduction)}, call);
    for (int axis = 0; axis < jit::kMaxDimensions; ++axis) {
      AppendIntegers({box.first[axis], box.end[axis]}, call);
    }
  }
  static void Append(const Parameter& parameter, scheduler::Call& call) {
    call.scalars.push_back(parameter.value);
    AppendIntegers({parameter.window.size, parameter.window.part, parameter.window.margin}, call);
  }

  // The place of a parameter's value, in a loop's call and in those of its pieces.
  static constexpr size_t PlaceOf(size_t parameter) {
    return kBeforeParameters + kForEachParameter * parameter;
  }

  explicit LoopScalars(absl::Span<const scheduler::Scalar> scalars) : scalars_(scalars) {}

  jit::Reduction reduction() const { return static_cast<jit::Reduction>(scalars_[0].integer()); }
  jit::Box box() const {
    jit::Box box;
    for (int axis = 0; axis < jit::kMaxDimensions; ++axis) {
      box.first[axis] = IntegerAt(1 + 2 * axis);
      box.end[axis] = IntegerAt(2 + 2 * axis);
    }
    return box;
  }
  Parameter parameter(size_t index) const {
    const size_t at = PlaceOf(index);
    return {scalars_[at], {IntegerAt(at + 1), IntegerAt(at + 2), IntegerAt(at + 3)}};
  }
  jit::LoopValues values() const {
    jit::LoopValues values{box()};
    for (size_t i = 0; i < (scalars_.size() - kBeforeParameters) / kForEachParameter; ++i) {
      const auto [value, window] = parameter(i);
      values.integers.push_back(value.is_integer() ? value.integer() : 0);
      values.windows.push_back(window);
    }
    return values;
  }

 private:
  static constexpr size_t kBeforeParameters = 1 + 2 * jit::kMaxDimensions, kForEachParameter = 4;

  static void AppendIntegers(std::initializer_list<int64_t> integers, scheduler::Call& call) {
    for (const int64_t integer : integers)
      call.scalars.push_back(scheduler::Scalar::Integer(integer));
  }
  int64_t IntegerAt(size_t at) const { return scalars_[at].integer(); }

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

// What a reduction of T is carried in until its end. No sum of integers can overflow it.
template <typename T>
using Total = std::conditional_t<std::is_integral_v<T>, jit::Int128, T>;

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
