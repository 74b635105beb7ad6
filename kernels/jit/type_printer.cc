#include "kernels/jit/type_printer.h"

#include "absl/strings/str_cat.h"
#include "kernels/jit/printer.h"

namespace hetd::jit {

std::string TypePrinter::Name(const Type* type) {
  has_named_double_ |= type == DoubleType();
  if (!type->is_pointer() && !type->is_aggregate()) return std::string(type->name);
  const auto [place, is_new] = names_.try_emplace(type, absl::StrCat("hetd_Type", names_.size()));
  const std::string name = place->second;
  if (is_new) Define(*type, name);
  return name;
}

// C++ cannot copy a volatile struct.
std::string TypePrinter::Name(const Type* type, Qualifiers qualifiers) {
  const bool is_volatile = qualifiers.is_volatile && !type->is_pointer() && !type->is_record();
  return absl::StrCat(qualifiers.is_const ? "const " : "", is_volatile ? "volatile " : "",
                      Name(type));
}

void TypePrinter::Define(const Type& type, const std::string& name) {
  std::string text;
  if (type.is_array()) {
    text = absl::StrCat("typedef ", Name(type.element), " ", name, "[", type.length, "];\n");
  } else if (type.is_pointer()) {
    const Space space = type.target.space;
    const Type* element = type.element == VoidType() ? IntegerType(8, true) : type.element;
    text = absl::StrCat("HETD_POINTER(", name, ", ",
                        space == Space::kGlobal     ? "GLOBAL "
                        : space == Space::kConstant ? "HETD_IN_TABLE "
                                                    : "",
                        Name(element, type.target), ")\n");
  } else {
    // Its members may point to it.
    text = absl::StrCat(type.is_union ? "union " : "struct ", name);
    absl::StrAppend(&definitions_, "typedef ", text, " ", name, ";\n");
    if (type.members.empty()) return;
    text += " {";
    for (const Type::Member& member : type.members) {
      absl::StrAppend(&text, " ", Name(member.type, member.qualifiers), " ", kUserPrefix,
                      member.name, ";");
    }
    absl::StrAppend(&text, " };\nCONSTANT ", name, " ", name, "_zero = {0};\n");
  }
  definitions_ += text;
}

}  // namespace hetd::jit
