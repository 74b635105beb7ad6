#include "kernels/jit/type_printer.h"

#include "absl/strings/str_cat.h"
#include "kernels/jit/printer.h"

namespace hetd::jit {
namespace {

// C++ cannot copy a volatile struct.
std::string Spell(Qualifiers qualifiers, const Type* type) {
  const bool is_volatile = qualifiers.is_volatile && !type->is_pointer() && !type->is_record();
  return absl::StrCat(qualifiers.is_const ? "const " : "", is_volatile ? "volatile " : "");
}

const char* Keyword(const Type* record) { return record->is_union ? "union " : "struct "; }

}  // namespace

std::string TypePrinter::Name(const Type* type) {
  std::string name = Declare(type);
  while (!undefined_.empty()) {
    const Type* record = undefined_.back();
    undefined_.pop_back();
    Define(record);
  }
  return name;
}

std::string TypePrinter::Name(const Type* type, Qualifiers qualifiers) {
  return Spell(qualifiers, type) + Name(type);
}

std::string TypePrinter::Declare(const Type* type) {
  has_named_double_ |= type == DoubleType();
  if (!type->is_pointer() && !type->is_aggregate()) return std::string(type->name);
  const auto [place, is_new] = names_.try_emplace(type, absl::StrCat("hetd_Type", names_.size()));
  std::string name = place->second;
  if (!is_new) return name;

  std::string text;
  if (type->is_array()) {
    text = absl::StrCat("typedef ", Define(type->element), " ", name, "[", type->length, "];\n");
  } else if (type->is_pointer()) {
    const Space space = type->target.space;
    const Type* element = type->element == VoidType() ? IntegerType(8, true) : type->element;
    text = absl::StrCat("HETD_POINTER(", name, ", ",
                        space == Space::kGlobal     ? "GLOBAL "
                        : space == Space::kConstant ? "HETD_IN_TABLE "
                                                    : "",
                        Spell(type->target, element), Declare(element), ")\n");
  } else {
    text = absl::StrCat("typedef ", Keyword(type), name, " ", name, ";\n");
    undefined_.push_back(type);
  }
  definitions_ += text;
  return name;
}

std::string TypePrinter::Define(const Type* type) {
  std::string name = Declare(type);
  if (type->members.empty() || !defined_.insert(type).second) return name;
  std::string text = absl::StrCat(Keyword(type), name, " {");
  for (const Type::Member& member : type->members) {
    absl::StrAppend(&text, " ", Spell(member.qualifiers, member.type), Define(member.type), " ",
                    kUserPrefix, member.name, ";");
  }
  absl::StrAppend(&definitions_, text, " };\nCONSTANT ", name, " ", name, "_zero = {0};\n");
  return name;
}

}  // namespace hetd::jit
