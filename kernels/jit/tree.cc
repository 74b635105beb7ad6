#include "kernels/jit/tree.h"

#include <algorithm>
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
