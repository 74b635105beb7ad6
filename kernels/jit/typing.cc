// Makes the nodes of expressions: gives each its type by C's rules, and folds integer constants.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "kernels/jit/parser.h"

namespace hetd::jit {
namespace {

using Kind = Expression::Kind;

// Each of these reaches one element through each pointer that it is given.
constexpr absl::string_view kTakePointers[] = {"atomic_add", "frexp",   "frexpf", "modf",   "modff",
                                               "remquo",     "remquof", "sincos", "sincosf"};

bool IsComparison(absl::string_view op) {
  return Precedence(op) == Precedence("==") || Precedence(op) == Precedence("<");
}

bool IsObject(const Expression& e) {
  return e.kind == Kind::kVariable || e.kind == Kind::kElement ||
         (e.kind == Kind::kMember && IsObject(e[0]));
}

Qualifiers Inside(Qualifiers outer, Qualifiers own) {
  return {outer.is_const || own.is_const, outer.is_volatile || own.is_volatile, outer.space};
}

// `a` and `b` have been converted to `type`. Nothing, where C leaves the result undefined.
std::optional<Int128> Fold(absl::string_view op, Int128 a, Int128 b, const Type* type) {
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
  if (op == "/" && b != 0) return a / b;
  if (op == "%" && b != 0) return a % b;
  if (op == "&") return a & b;
  if (op == "|") return a | b;
  if (op == "^") return a ^ b;
  if (op == "<<" && b >= 0 && b < type->bits) return static_cast<uint64_t>(a) << b;
  if (op == ">>" && b >= 0 && b < type->bits) return a >> b;
  if (op == "==" || op == "!=") return (a == b) == (op == "==");
  if (op == "<" || op == ">=") return (a < b) == (op == "<");
  if (op == ">" || op == "<=") return (a > b) == (op == ">");
  return std::nullopt;
}

// The value of a real literal, which may have a sign.
std::optional<double> RealOf(const Expression& e) {
  if (e.type->kind != Type::Kind::kReal) return std::nullopt;
  if (e.kind == Kind::kUnary) {
    const std::optional<double> value = RealOf(e[0]);
    return value && e.text == "-" ? -*value : value;
  }
  if (e.kind != Kind::kLiteral) return std::nullopt;
  if (e.type == FloatType()) {
    if (float value = 0; absl::SimpleAtof(e.text.substr(0, e.text.size() - 1), &value))
      return value;
  } else if (double value = 0; absl::SimpleAtod(e.text, &value)) {
    return value;
  }
  return std::nullopt;
}

// Nothing, unless it is a literal that the integer type can hold.
std::optional<Int128> Truncated(const Expression& real, const Type* type) {
  const std::optional<double> value = RealOf(real);
  if (!value || std::abs(*value) > 0x1p64) return std::nullopt;
  const Int128 whole = type == BoolType() ? Int128{*value != 0} : static_cast<Int128>(*value);
  return Wrap(whole, type) == whole ? std::optional(whole) : std::nullopt;
}

}  // namespace

Expression* Parser::New(Kind kind, const Type* type, absl::string_view text, Operands operands) {
  Expression& made =
      tree_.expressions.emplace_back(Expression{kind, LastLine(), type, text, std::move(operands)});
  for (const Expression*& operand : made.operands) {
    if (operand == nullptr) continue;
    const bool is_chain = kind == Kind::kBinary && operand->kind == Kind::kBinary &&
                          &operand == made.operands.data() && !operand->type->is_pointer();
    made.height = std::max(made.height, operand->height + (is_chain ? 0 : 1));
  }
  CheckNesting(made.height);
  return &made;
}

const Expression* Parser::Invalid(absl::string_view cause) {
  Fail(cause);
  return Integer(0, IntType());
}

const Expression* Parser::Integer(Int128 value, const Type* type) {
  Expression* literal = New(Kind::kLiteral, type);
  literal->constant = Wrap(value, type);
  return literal;
}

const Expression* Parser::Value(const Expression* operand) {
  return operand->type->is_array() ? Address(operand, operand->type->element) : operand;
}

const Expression* Parser::Number(const Expression* operand) {
  return operand->type->is_number() ? operand : Invalid("a number is needed here");
}

const Expression* Parser::Truth(const Expression* operand) {
  operand = Value(operand);
  if (!operand->type->is_pointer()) return Number(operand);
  return OnPointers("!=", operand, Integer(0, IntType()));
}

// Numbers convert in the same way for every compiler, so only pointers need a node.
const Expression* Parser::Converted(const Expression* operand, const Type* type) {
  operand = Value(operand);
  const Type* from = operand->type;
  if (from == type || (type->is_number() && from->is_number())) return operand;
  if (type == BoolType()) return Truth(operand);
  if (!type->is_pointer() || (!from->is_pointer() && operand->constant != 0)) {
    return Invalid("a value is of the wrong type");
  }
  if (from->is_pointer() && from->target.is_const && !type->target.is_const) {
    return Invalid("a pointer that may write cannot point to what is only read");
  }
  if (from->is_pointer() && from->element != type->element && from->element != VoidType() &&
      type->element != VoidType()) {
    return Invalid("a pointer points to another type of element");
  }
  return New(Kind::kConvert, type, "", {operand});
}

const Expression* Parser::Cast(const Expression* operand, const Type* type) {
  operand = type == BoolType() ? Truth(operand) : Value(operand);
  if (type->is_aggregate()) return Converted(operand, type);
  if (type->is_pointer()) {
    if (!operand->type->is_pointer() && operand->constant != 0) {
      return Invalid("a number cannot become a pointer, since that would belong to no array");
    }
    return operand->type == type ? operand : New(Kind::kConvert, type, "", {operand});
  }
  Expression* cast = New(Kind::kCast, type, "", {operand});
  if (type->is_integer()) {
    cast->constant = operand->constant ? Wrap(*operand->constant, type) : Truncated(*operand, type);
  }
  return cast;
}

const Expression* Parser::Element(const Expression* array, const Expression* index) {
  if (array->type->element == nullptr) std::swap(array, index);
  const Type* type = array->type;
  if (type->element == nullptr || type->element->bytes == 0) {
    return Invalid("only an array or a pointer has elements");
  }
  if (!index->type->is_integer() && index->type != ForeignType()) {
    return Invalid("an index must be an integer");
  }
  Expression* element = New(Kind::kElement, type->element, array->text, {array, index});
  element->qualifiers = type->is_array() ? array->qualifiers : type->target;
  return element;
}

const Expression* Parser::Member(const Expression* record, absl::string_view name) {
  const Type::Member* const found = record->type->FindMember(name);
  if (found == nullptr) return Invalid("there is no member " + Excerpt(name));
  Expression* member = New(Kind::kMember, found->type, found->name, {record});
  member->qualifiers = Inside(record->qualifiers, found->qualifiers);
  return found->is_anonymous ? Member(member, name) : member;
}

// A pointer into a row of a table may range over all of the table.
const Expression* Parser::Address(const Expression* object, const Type* element) {
  const Type* type = tree_.types.PointerTo(element, object->qualifiers);
  if (object->kind == Kind::kElement) {
    return Cast(Binary("+", object->operands[0], object->operands[1]), type);
  }
  if (!IsObject(*object)) return Invalid("only a variable, or a part of one, has an address");
  if (object->kind == Kind::kVariable) object->variable->has_address = true;
  return New(Kind::kAddress, type, object->text, {object});
}

const Expression* Parser::Unary(absl::string_view op, const Expression* operand) {
  operand = op == "!" ? Truth(operand) : Number(operand);
  const Type* type = op == "!" ? IntType() : CommonType(operand->type, IntType());
  Expression* result = New(Kind::kUnary, type, op, {operand});
  if (const std::optional<Int128> a = operand->constant) {
    result->constant = Wrap(op == "!"   ? Int128{*a == 0}
                            : op == "~" ? ~*a
                            : op == "-" ? -*a
                                        : *a,
                            type);
  }
  return result;
}

const Expression* Parser::Binary(absl::string_view op, const Expression* a, const Expression* b) {
  a = Value(a);
  b = Value(b);
  if (op == ",") return New(Kind::kBinary, b->type, op, {a, b});
  if (op == "&&" || op == "||") {
    Expression* result = New(Kind::kBinary, IntType(), op, {Truth(a), Truth(b)});
    const bool is_decided = a->constant && (*a->constant != 0) == (op == "||");
    const std::optional<Int128> last = is_decided ? a->constant : b->constant;
    if (a->constant && last) result->constant = *last != 0;
    return result;
  }
  if (a->type->is_pointer() || b->type->is_pointer()) return OnPointers(op, a, b);

  a = Number(a);
  b = Number(b);
  const bool is_shift = Precedence(op) == Precedence("<<");
  const Type* common = CommonType(a->type, is_shift ? IntType() : b->type);
  Expression* result = New(Kind::kBinary, IsComparison(op) ? IntType() : common, op, {a, b});
  if (a->constant && b->constant) {
    const std::optional<Int128> value =
        Fold(op, Wrap(*a->constant, common), is_shift ? *b->constant : Wrap(*b->constant, common),
             common);
    if (value) result->constant = Wrap(*value, result->type);
  }
  return result;
}

const Expression* Parser::OnPointers(absl::string_view op, const Expression* a,
                                     const Expression* b) {
  if (IsComparison(op)) {
    if (!a->type->is_pointer()) a = Converted(a, b->type);
    if (!b->type->is_pointer()) b = Converted(b, a->type);
    return New(Kind::kBinary, IntType(), op, {a, b});
  }
  if (op == "+" && !a->type->is_pointer()) std::swap(a, b);
  if (op == "-" && a->type->is_pointer() && b->type->is_pointer()) {
    return New(Kind::kBinary, LongType(), op, {a, b});
  }
  if ((op != "+" && op != "-") || (!b->type->is_integer() && b->type != ForeignType())) {
    return Invalid(Excerpt(op) + " cannot take these operands");
  }
  return New(Kind::kBinary, a->type, op, {a, b});
}

// Without a value, `op` is `++` or `--` after the object.
const Expression* Parser::Assign(absl::string_view op, const Expression* object,
                                 const Expression* value) {
  if (!IsObject(*object) || object->type->is_array()) return Invalid("this cannot be assigned to");
  if (object->qualifiers.is_const) {
    return Invalid(Excerpt(object->text) + " is IN or constant, so it cannot be written");
  }
  if (object->kind == Kind::kVariable && function_ != nullptr) {
    function_->assignments.push_back(object->variable);
  }
  if (value == nullptr) return New(Kind::kPostfix, object->type, op, {object});
  if (op != "=" && object->type->is_pointer() &&
      ((op != "+=" && op != "-=") || value->type->kind == Type::Kind::kReal)) {
    return Invalid(Excerpt(op) + " cannot take these operands");
  }
  value = op == "=" ? Converted(value, object->type) : Number(value);
  return New(Kind::kAssign, object->type, op, {object, value});
}

const Expression* Parser::Choice(const Expression* condition, const Expression* a,
                                 const Expression* b) {
  a = Value(a);
  b = Value(b);
  const Type* type = a->type;
  if (a->type->is_number() && b->type->is_number()) {
    type = CommonType(a->type, b->type);
  } else if (b->type->is_pointer() && (!type->is_pointer() || b->type->target.is_const)) {
    type = b->type;
  }
  Expression* result =
      New(Kind::kConditional, type, "", {Truth(condition), Converted(a, type), Converted(b, type)});
  if (condition->constant && type->is_integer()) {
    const std::optional<Int128> chosen = (*condition->constant != 0 ? a : b)->constant;
    if (chosen) result->constant = Wrap(*chosen, type);
  }
  return result;
}

const Expression* Parser::ForeignCall(absl::string_view name, int line, Operands arguments) {
  for (const Expression* argument : arguments) {
    if (argument->type->is_number()) continue;
    if (!argument->type->is_pointer() || std::ranges::count(kTakePointers, name) == 0) {
      return Invalid(Excerpt(name) + " is not declared, so it can only be given numbers");
    }
  }
  // Indices are often made with these.
  const Type* type = ForeignType();
  if ((name == "min" || name == "max") && arguments.size() == 2) {
    type = CommonType(arguments[0]->type, arguments[1]->type);
  } else if (name == "abs" && arguments.size() == 1) {
    type = CommonType(arguments[0]->type, IntType());
  } else if (name == "labs" && arguments.size() == 1) {
    type = LongType();
  }
  Expression* call = New(Kind::kForeignCall, type, name, std::move(arguments));
  call->line = line;
  return call;
}

}  // namespace hetd::jit
