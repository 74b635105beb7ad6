// The grammar of C's expressions. typing.cc makes their nodes.
#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "kernels/jit/parser.h"

namespace hetd::jit {
namespace {

using Kind = Expression::Kind;

bool IsAssignment(absl::string_view op) {
  return absl::EndsWith(op, "=") && op.size() <= 3 && Precedence(op) == 0;
}

// The first type that holds it, of those that its suffix and base allow.
const Type* TypeOfLiteral(uint64_t value, bool is_unsigned, bool is_long, bool is_decimal) {
  for (const int bits : {is_long ? 64 : 32, 64}) {
    if (!is_unsigned && value <= IntegerType(bits, true)->highest()) return IntegerType(bits, true);
    const Type* type = IntegerType(bits, false);
    if ((is_unsigned || !is_decimal) && value <= type->highest()) return type;
  }
  return IntegerType(64, false);
}

}  // namespace

const Expression* Parser::ReadExpression() {
  const Expression* left = ReadAssignment();
  while (Accept(",")) left = Binary(",", left, ReadAssignment());
  return left;
}

const Expression* Parser::ReadAssignment() {
  const Nesting nesting(*this);
  const Expression* left = ReadConditional();
  if (!IsAssignment(Peek().text)) return left;
  const absl::string_view op = Take().text;
  return Assign(op, left, ReadAssignment());
}

const Expression* Parser::ReadConditional() {
  const Expression* condition = ReadBinary(Precedence("||"));
  if (!Accept("?")) return condition;
  const Expression* chosen = ReadExpression();
  Expect(":");
  return Choice(condition, chosen, ReadAssignment());
}

const Expression* Parser::ReadBinary(int min_precedence) {
  const Expression* left = ReadUnary();
  while (Precedence(Peek().text) >= min_precedence) {
    const absl::string_view op = Take().text;
    left = Binary(op, left, ReadBinary(Precedence(op) + 1));
  }
  return left;
}

const Expression* Parser::ReadUnary() {
  const Nesting nesting(*this);
  const absl::string_view op = Peek().text;
  if (Accept("++")) return Assign("+=", ReadUnary(), Integer(1, IntType()));
  if (Accept("--")) return Assign("-=", ReadUnary(), Integer(1, IntType()));
  if (Accept("+") || Accept("-") || Accept("~") || Accept("!")) return Unary(op, ReadUnary());
  if (Accept("*")) return Element(ReadUnary(), Integer(0, IntType()));
  if (Accept("&")) {
    const Expression* object = ReadUnary();
    return Address(object, object->type);
  }
  if (Accept("sizeof")) return ReadSizeOf();
  // `(double(i) / n)` is no cast.
  const bool is_call = Peek(2).text == "(" && Peek(3).text != "*";
  if (op == "(" && StartsType(1) && !is_call) return ReadCast();
  return ReadPostfix(ReadPrimary());
}

const Expression* Parser::ReadCast() {
  Expect("(");
  const Type* type = ReadTypeName();
  if (Peek().text != "{") return Cast(ReadUnary(), type);
  const Expression* value = ReadInitializer(type);
  if (!type->is_aggregate()) return Cast(value, type);
  return ReadPostfix(New(Kind::kCompound, value->type, "", {value}));
}

const Expression* Parser::ReadSizeOf() {
  const bool has_type = Peek().text == "(" && StartsType(1) && Accept("(");
  const Type* type = has_type ? ReadTypeName() : ReadUnary()->type;
  if (type->bytes == 0) return Invalid("sizeof needs a type whose size is known");
  return Integer(type->bytes, IntegerType(64, false));
}

const Expression* Parser::ReadPostfix(const Expression* operand) {
  const Nesting nesting(*this);
  while (true) {
    const absl::string_view op = Peek().text;
    if (Accept("[")) {
      operand = Element(operand, ReadExpression());
      Expect("]");
    } else if (Accept(".")) {
      operand = Member(operand, TakeName());
    } else if (Accept("->")) {
      operand = Element(operand, Integer(0, IntType()));
      operand = Member(operand, TakeName());
    } else if (Accept("++") || Accept("--")) {
      operand = Assign(op, operand, nullptr);
    } else {
      return operand;
    }
  }
}

const Expression* Parser::ReadPrimary() {
  // `(f)(x)` calls f.
  if (Peek().text == "(" && Peek(1).IsWord() && Peek(2).text == ")" && Peek(3).text == "(") {
    const absl::string_view name = Peek(1).text;
    const Symbol* symbol = Find(name);
    if (symbol != nullptr ? symbol->function != nullptr : !absl::StartsWith(name, "hetd_")) {
      next_ += 3;
      return ReadCall(name, symbol != nullptr ? symbol->function : nullptr);
    }
  }
  if (Accept("(")) {
    const Expression* inside = ReadExpression();
    Expect(")");
    return inside;
  }
  if (Peek().IsNumber()) return ReadNumber();
  if (Peek().IsWord()) return ReadName();
  const absl::string_view text = Peek().text;
  if (text.size() > 1 && text.front() == '"' && text.back() == '"') {
    return New(Kind::kLiteral, ForeignType(), Take().text);
  }
  if (std::string character; text.size() > 2 && text.front() == '\'' && text.back() == '\'' &&
                             absl::CUnescape(text.substr(1, text.size() - 2), &character) &&
                             character.size() == 1) {
    Take();
    return Integer(Wrap(character[0], IntegerType(8, true)), IntType());
  }
  FailExpecting("a value");
  return Integer(0, IntType());
}

const Expression* Parser::ReadName() {
  if (StartsType() && Peek(1).text == "(") {
    const Type* type = ReadSpecifiers().type;
    return Cast(ReadPrimary(), type);
  }
  if (StartsType()) FailExpecting("a value");
  const absl::string_view name = Take().text;
  const Symbol* symbol = Find(name);
  if (symbol == nullptr) {
    if (name == "true" || name == "false") return Integer(name == "true" ? 1 : 0, IntType());
    if (absl::StartsWith(name, "hetd_")) return Invalid(Excerpt(name) + " is not declared");
    return Peek().text == "(" ? ReadCall(name, nullptr) : New(Kind::kForeign, ForeignType(), name);
  }
  if (symbol->function != nullptr) return ReadCall(name, symbol->function);
  if (symbol->enumerator != nullptr) return symbol->enumerator;
  Variable* const variable = symbol->variable;
  if (variable == nullptr) return Invalid(Excerpt(name) + " is not a value");
  Expression* use = New(Kind::kVariable, variable->type, name);
  use->variable = variable;
  use->qualifiers = variable->qualifiers;
  if (variable->qualifiers.is_const && variable->type->is_integer() &&
      variable->initial != nullptr && variable->initial->constant) {
    use->constant = Wrap(*variable->initial->constant, variable->type);
  }
  return use;
}

const Expression* Parser::ReadNumber() {
  const absl::string_view text = Take().text;
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view digits = lower;
  const int base = absl::ConsumePrefix(&digits, "0x")   ? 16
                   : absl::ConsumePrefix(&digits, "0b") ? 2
                   : digits[0] == '0'                   ? 8
                                                        : 10;
  if (digits.find_first_of(base == 16 ? ".p" : ".e") != absl::string_view::npos) {
    return New(Kind::kLiteral, lower.back() == 'f' ? FloatType() : DoubleType(), text);
  }
  uint64_t value = 0;
  const char* const last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, value, base);
  const absl::string_view suffix(end, last - end);
  if (error != std::errc() || suffix.find_first_not_of("ul") != absl::string_view::npos) {
    return Invalid(Excerpt(text) + " is not a number, or is too large");
  }
  const bool is_long = is_directive_ || absl::StrContains(suffix, 'l');
  return Integer(value, TypeOfLiteral(value, absl::StrContains(suffix, 'u'), is_long, base == 10));
}

const Expression* Parser::ReadCall(absl::string_view name, const Function* function) {
  const int line = LastLine();
  Expect("(");
  Operands arguments;
  while (ContinuesUntil(")")) {
    if (!arguments.empty()) Expect(",");
    arguments.push_back(Value(ReadAssignment()));
  }
  if (function == nullptr) return ForeignCall(name, line, std::move(arguments));
  if (arguments.size() != function->parameters.size()) {
    return Invalid(absl::StrCat(Excerpt(name), " takes ", function->parameters.size(),
                                " arguments, not ", arguments.size()));
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = Converted(arguments[i], function->parameters[i]->type);
  }
  Expression* call = New(Kind::kCall, function->result, name, std::move(arguments));
  call->function = function;
  return call;
}

Int128 Parser::ReadConstant(absl::string_view what) {
  const std::optional<Int128> value = ReadConditional()->constant;
  if (!value) Fail(absl::StrCat(what, " must be an integer constant"));
  return value.value_or(1);
}

}  // namespace hetd::jit
