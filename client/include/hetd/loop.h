// A kernel over a range of indices, as a step of a graph. parallel.h has the blocking forms.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "hetd/kernel.h"
#include "hetd/task.h"
#include "hetd/tile.h"

namespace hetd {

// An extent for each of a kernel's indices. The first runs fastest.
struct Range {
  template <std::convertible_to<Scalar>... Extents>
  // NOLINTNEXTLINE(google-explicit-constructor): `n` and `{n, m}` are meant to convert.
  Range(Extents... given) : extents{Scalar(std::move(given))...} {}

  std::vector<Scalar> extents;
};

// A promise that lets one loop spread over devices, each with only its part of the array: the
// iterations whose last index is k touch only the elements from (k - halo) * elements up to
// (k + 1 + halo) * elements. A kernel that breaks it fails.
struct ByTile {
  Tile array;
  int64_t halo = 0;      // Only for an array that is not written.
  int64_t elements = 0;  // 0 divides the array evenly among the values of the last index.
};

// A number, or an array: a buffer, or a tile that has no gaps in memory. A kernel sees an array
// flat, in the order of its memory.
class Argument {
 public:
  using Value = std::variant<Scalar, Tile, ByTile>;

  // NOLINTBEGIN(google-explicit-constructor): arguments are written as they are.
  Argument(const std::convertible_to<Scalar> auto& value) : value_(Scalar(value)) {}
  Argument(const std::convertible_to<Tile> auto& array) : value_(static_cast<Tile>(array)) {}
  Argument(const ByTile& array) : value_(array) {}
  // NOLINTEND(google-explicit-constructor)

  const Value& value() const { return value_; }

 private:
  Value value_;
};

enum class Reduction : uint8_t { kSum = 1, kMin = 2, kMax = 3 };

struct Loop {
  Kernel kernel;
  Range range;
  std::vector<Argument> arguments;
  // For a reduction: a 1 x 1 tile of the kernel's type (long will do for int), or a report's key.
  std::variant<std::monostate, Tile, std::string> result;
  Reduction reduction = Reduction::kSum;
};

// Iterations run in any order and at once, so none may depend on another.
inline Loop ParallelFor(Kernel kernel, Range range, std::vector<Argument> arguments) {
  return {std::move(kernel), std::move(range), std::move(arguments), {}};
}

// Combines what the iterations return. Later steps can read `result` with no trip to the client.
inline Loop ParallelReduce(Kernel kernel, Range range, std::vector<Argument> arguments,
                           const Tile& result, Reduction reduction = Reduction::kSum) {
  return {std::move(kernel), std::move(range), std::move(arguments), result, reduction};
}

// The same, returned as Graph::AddResult would return it.
inline Loop ParallelReduce(Kernel kernel, Range range, std::vector<Argument> arguments,
                           std::string result, Reduction reduction = Reduction::kSum) {
  return {std::move(kernel), std::move(range), std::move(arguments), std::move(result), reduction};
}

}  // namespace hetd
