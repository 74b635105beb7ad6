// One step of a graph: a kernel or an algorithm, applied to tiles and scalars.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "hetd/tile.h"

namespace hetd {
namespace internal {
struct Module;
}

// A scalar whose value comes with each submission, in RunOptions::parameters.
struct Parameter {
  std::string name;
};

// A real, an integer, a parameter, or a complex number for a built-in kernel on complex tiles.
class Scalar {
 public:
  using Value = std::variant<double, int64_t, Parameter, std::complex<double>>;

  // NOLINTBEGIN(google-explicit-constructor): plain numbers are meant to convert.
  Scalar(std::floating_point auto real) : value_(static_cast<double>(real)) {}
  Scalar(std::integral auto integer) : value_(static_cast<int64_t>(integer)) {}
  Scalar(Parameter parameter) : value_(std::move(parameter)) {}
  template <std::floating_point Part>
  Scalar(std::complex<Part> number) : value_(std::complex<double>(number)) {}
  // NOLINTEND(google-explicit-constructor)

  const Value& value() const { return value_; }

 private:
  Value value_;
};

struct Operand {
  Tile tile;
  // Built-in kernels know their own. If given, it must cover what the kernel does.
  std::optional<Access> access;
};

inline Operand In(const Tile& tile) { return {tile, Access::kRead}; }
inline Operand Out(const Tile& tile) { return {tile, Access::kWrite}; }
inline Operand InOut(const Tile& tile) { return {tile, Access::kReadWrite}; }

// hetd/operations.h has a typed helper for each built-in operation. A tile that a task writes may
// not overlap another of its tiles. A default Tile stands for an optional one that is left out.
struct Task {
  std::string kernel;
  absl::InlinedVector<Operand, 3> operands;
  absl::InlinedVector<Scalar, 2> scalars;
  std::shared_ptr<const internal::Module> library{};  // Set by Library::Call.
};

// A task that computes nothing, and is ordered as if it made these accesses.
inline Task Noop(std::initializer_list<Operand> operands) { return {"noop", operands, {}}; }

}  // namespace hetd
