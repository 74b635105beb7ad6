#include "kernels/jit/signature.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"

namespace hetd::jit {
namespace {

using scheduler::Access;
using scheduler::ElementType;
using TokenSpan = absl::Span<const Token>;

std::string Spell(TokenSpan tokens) {
  constexpr size_t kLongest = 80;
  const auto append = [](std::string* out, const Token& token) {
    absl::StrAppend(out, token.text);
  };
  return absl::StrCat("'", absl::CHexEscape(absl::StrJoin(tokens, " ", append).substr(0, kLongest)),
                      "'");
}

TokenSpan WithoutConst(TokenSpan tokens) {
  if (!tokens.empty() && tokens.front().text == "const") tokens.remove_prefix(1);
  if (!tokens.empty() && tokens.back().text == "const") tokens.remove_suffix(1);
  return tokens;
}

std::optional<Access> AccessOf(absl::string_view word) {
  if (word == "IN") return Access::kRead;
  if (word == "OUT") return Access::kWrite;
  if (word == "INOUT") return Access::kReadWrite;
  return std::nullopt;
}

absl::Status AddParameter(TokenSpan tokens, const TypeNames& types, Signature& signature) {
  if (std::ranges::any_of(tokens, [](const Token& t) { return t.text == "*" || t.text == "["; })) {
    return absl::InvalidArgumentError(absl::StrCat(
        Spell(tokens), " is a pointer; write an array as IN(type), OUT(type) or INOUT(type)"));
  }
  if (tokens.size() < 2 || !tokens.back().IsWord()) {
    return absl::InvalidArgumentError(absl::StrCat(Spell(tokens), " is not a type and a name"));
  }
  const std::string name(tokens.back().text);
  TokenSpan type = WithoutConst(tokens.first(tokens.size() - 1));
  if (type.size() == 1 && type[0].text == "INDEX") {
    if (!signature.parameters.empty()) {
      return absl::InvalidArgumentError(absl::StrCat("INDEX ", name, " must come first"));
    }
    ++signature.dimensions;
    return absl::OkStatus();
  }
  std::optional<Access> access;
  if (type.size() > 3 && type[1].text == "(" && type.back().text == ")") {
    access = AccessOf(type[0].text);
    if (access) type = type.subspan(2, type.size() - 3);
  }
  HETD_ASSIGN_OR_RETURN(const ElementType element, types.Resolve(type));
  signature.parameters.push_back({name, element, access});
  return absl::OkStatus();
}

}  // namespace

const char* DialectName(ElementType type) {
  if (IsComplex(type)) return NeedsF64(type) ? "complex double" : "complex float";
  if (IsReal(type)) return type == ElementType::kF32 ? "float" : "double";
  return type == ElementType::kI32 ? "int" : "long";
}

TypeNames::TypeNames(const Tokens& tokens) {
  for (const auto type :
       {ElementType::kF32, ElementType::kF64, ElementType::kI32, ElementType::kI64}) {
    types_[DialectName(type)] = type;
  }
  for (const std::vector<Token>& words : tokens.directives) {
    if (words.size() == 3 && words[0].text == "define") Learn(words[1].text, words[2].text);
  }
  const std::vector<Token>& code = tokens.code;
  for (size_t i = 0; i + 3 < code.size(); ++i) {
    if (code[i].text == "typedef" && code[i + 3].text == ";") {
      Learn(code[i + 2].text, code[i + 1].text);
    }
  }
}

void TypeNames::Learn(absl::string_view name, absl::string_view meaning) {
  const auto known = types_.find(meaning);
  if (known == types_.end()) return;
  const std::optional<ElementType> type = known->second;
  std::optional<ElementType>& entry = types_.try_emplace(name, type).first->second;
  if (entry != type) entry.reset();
}

absl::StatusOr<ElementType> TypeNames::Resolve(TokenSpan tokens) const {
  tokens = WithoutConst(tokens);
  const auto known = tokens.size() == 1 ? types_.find(tokens[0].text) : types_.end();
  if (known == types_.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat(Spell(tokens), " is not float, double, int or long"));
  }
  if (known->second) return *known->second;
  return absl::InvalidArgumentError(absl::StrCat(Spell(tokens), " is defined as two types"));
}

absl::StatusOr<Signature> ParseSignature(TokenSpan head, TokenSpan list, const TypeNames& types) {
  if (head.size() < 2) return absl::InvalidArgumentError("it needs a result type, or void");
  Signature signature{.name = std::string(head.back().text)};
  head.remove_suffix(1);
  if (head.size() != 1 || head[0].text != "void") {
    HETD_ASSIGN_OR_RETURN(signature.result, types.Resolve(head));
  }
  while (!list.empty()) {
    const size_t length = std::ranges::find(list, ",", &Token::text) - list.begin();
    HETD_RETURN_IF_ERROR(AddParameter(list.first(length), types, signature));
    list.remove_prefix(std::min(length + 1, list.size()));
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
