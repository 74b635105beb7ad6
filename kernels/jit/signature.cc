#include "kernels/jit/signature.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/jit/tree.h"

namespace hetd::jit {
namespace {

using scheduler::ElementType;

absl::StatusOr<ElementType> ElementTypeOf(const Type* type) {
  if (type == FloatType()) return ElementType::kF32;
  if (type == DoubleType()) return ElementType::kF64;
  if (type == IntType()) return ElementType::kI32;
  if (type == LongType()) return ElementType::kI64;
  return absl::InvalidArgumentError(
      absl::StrCat(type->is_number() ? absl::StrCat("'", type->name, "'") : "one of its types",
                   " is not float, double, int or long"));
}

absl::Status AddParameter(const Variable& variable, Signature& signature) {
  const std::string name(variable.name);
  const bool is_array = variable.type->is_pointer();
  if (is_array && !variable.access) {
    return absl::InvalidArgumentError(
        name + " is a pointer; write an array as IN(type), OUT(type) or INOUT(type)");
  }
  if (variable.is_index) {
    if (!signature.parameters.empty()) {
      return absl::InvalidArgumentError(absl::StrCat("INDEX ", name, " must come first"));
    }
    ++signature.dimensions;
    return absl::OkStatus();
  }
  if (name.empty()) return absl::InvalidArgumentError("a parameter has no name");
  HETD_ASSIGN_OR_RETURN(const ElementType type,
                        ElementTypeOf(is_array ? variable.type->element : variable.type));
  signature.parameters.push_back({name, type, variable.access});
  return absl::OkStatus();
}

}  // namespace

const char* DialectName(ElementType type) {
  if (IsComplex(type)) return NeedsF64(type) ? "complex double" : "complex float";
  if (IsReal(type)) return type == ElementType::kF32 ? "float" : "double";
  return type == ElementType::kI32 ? "int" : "long";
}

absl::StatusOr<Signature> SignatureOf(const Function& kernel) {
  Signature signature{.name = std::string(kernel.name)};
  if (kernel.result != VoidType()) {
    HETD_ASSIGN_OR_RETURN(signature.result, ElementTypeOf(kernel.result));
  }
  for (const Variable* parameter : kernel.parameters) {
    HETD_RETURN_IF_ERROR(AddParameter(*parameter, signature));
  }
  if (signature.dimensions < 1 || signature.dimensions > kMaxDimensions) {
    return absl::InvalidArgumentError(
        absl::StrCat("it needs one to three INDEX parameters, and has ", signature.dimensions));
  }
  if (signature.parameters.size() > kMaxParameters) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it has ", signature.parameters.size(), " parameters, and the most is ", kMaxParameters));
  }
  return signature;
}

}  // namespace hetd::jit
