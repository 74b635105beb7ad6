#include "kernels/jit/tree.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace hetd::jit {

int Precedence(absl::string_view binary_operator) {
  constexpr std::pair<absl::string_view, int> kOperators[] = {
      {",", 1},  {"||", 2}, {"&&", 3}, {"|", 4},  {"^", 5},  {"&", 6},  {"==", 7},
      {"!=", 7}, {"<", 8},  {">", 8},  {"<=", 8}, {">=", 8}, {"<<", 9}, {">>", 9},
      {"+", 10}, {"-", 10}, {"*", 11}, {"/", 11}, {"%", 11}};
  for (const auto& [text, precedence] : kOperators) {
    if (text == binary_operator) return precedence;
  }
  return 0;
}

Extent ExtentOf(const Expression& address) {
  const Expression& object = address[0];
  if (object.type != address.type->element) return {.length = object.type->length};
  if (object.kind != Expression::Kind::kMember || !object.type->is_number() ||
      object[0].type->is_union) {
    return {};
  }
  const std::vector<Type::Member>& members = object[0].type->members;
  const auto own = std::ranges::find(members, object.text, &Type::Member::name);
  const auto differs = [&](const Type::Member& member) {
    return member.type != own->type || member.qualifiers != own->qualifiers;
  };
  const auto first = std::find_if(std::make_reverse_iterator(own), members.rend(), differs).base();
  return {own - first, std::find_if(own, members.end(), differs) - first};
}

std::vector<const Expression*> LeftSpine(const Expression& binary) {
  std::vector<const Expression*> spine;
  for (const Expression* at = &binary; at->kind == Expression::Kind::kBinary;
       at = at->operands[0]) {
    spine.push_back(at);
  }
  std::ranges::reverse(spine);
  return spine;
}

}  // namespace hetd::jit
