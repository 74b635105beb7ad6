// What a kernel in the dialect takes and returns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/device/element_type.h"
#include "scheduler/memory/tile.h"

namespace hetd::jit {

struct Function;

inline constexpr int kMaxDimensions = 3;
// With the loop's own, they fit the 1024 bytes of arguments that every OpenCL device takes.
inline constexpr int kMaxParameters = 48;

struct Parameter {
  bool operator==(const Parameter&) const = default;

  std::string name;
  scheduler::ElementType type;
  std::optional<scheduler::Access> access;  // Set for an array.
};

struct Signature {
  bool operator==(const Signature&) const = default;

  std::string name;
  int dimensions = 0;
  std::vector<Parameter> parameters;             // Those after the indices.
  std::optional<scheduler::ElementType> result;  // Set for a reduction.
};

// "float", "double", "int" or "long".
const char* DialectName(scheduler::ElementType type);

absl::StatusOr<Signature> SignatureOf(const Function& kernel);

}  // namespace hetd::jit
