// Names the dialect's types in printed code, and collects the definitions that they need.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "kernels/jit/types.h"

namespace hetd::jit {

class TypePrinter {
 public:
  // One word, or a number's own spelling. A record NAME comes with the constant NAME_zero.
  std::string Name(const Type* type);
  // With the qualifiers that an object of it may have.
  std::string Name(const Type* type, Qualifiers qualifiers);

  const std::string& definitions() const { return definitions_; }
  bool has_named_double() const { return has_named_double_; }

 private:
  // Each gives the type's name. A record that is only declared is enough to point to.
  std::string Declare(const Type* type);
  std::string Define(const Type* type);

  absl::flat_hash_map<const Type*, std::string> names_;
  std::vector<const Type*> undefined_;  // Records that have been declared.
  absl::flat_hash_set<const Type*> defined_;
  std::string definitions_;
  bool has_named_double_ = false;
};

}  // namespace hetd::jit
