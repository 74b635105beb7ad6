// What a kernel in the dialect takes and returns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "kernels/jit/tokens.h"
#include "scheduler/element_type.h"
#include "scheduler/tile.h"

namespace hetd::jit {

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

// The dialect's four types, and the other names that a source gives them.
class TypeNames {
 public:
  explicit TypeNames(const Tokens& tokens);

  // `tokens` are a type's name, perhaps with `const`.
  absl::StatusOr<scheduler::ElementType> Resolve(absl::Span<const Token> tokens) const;

 private:
  void Learn(absl::string_view name, absl::string_view meaning);

  // Without a value for a name that has two meanings, as on both sides of an #if.
  absl::flat_hash_map<absl::string_view, std::optional<scheduler::ElementType>> types_;
};

// `head` is what stands between KERNEL and the parenthesis, and `list` what stands inside that.
absl::StatusOr<Signature> ParseSignature(absl::Span<const Token> head, absl::Span<const Token> list,
                                         const TypeNames& types);

}  // namespace hetd::jit
