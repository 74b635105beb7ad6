#include "kernels/jit/printer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "kernels/jit/type_printer.h"

namespace hetd::jit {
namespace {

using absl::StrAppend;
using absl::StrCat;
using absl::Substitute;
using Kind = Expression::Kind;

// Above that of every binary operator.
constexpr int kUnaryPrecedence = 100;

// An object, and the way to it.
struct Place {
  void Require(const std::string& check) {
    StrAppend(&checks, checks.empty() ? "" : " && ", check);
  }

  std::string setup;   // Assignments to temporaries, each with its comma.
  std::string checks;  // Empty, or whether the object exists.
  std::string object;
  std::string
      element;  // The index and the array's number of the last pointer on the way, as arguments.
};

std::string Literal(Int128 value, const Type* type) {
  const char* suffix = type->bits < 32 ? "" : type->is_signed ? "" : "U";
  const char* width = type->bits == 64 ? "L" : "";
  if (value >= 0) return StrCat(static_cast<uint64_t>(value), suffix, width);
  return StrCat("(-", static_cast<uint64_t>(-value - 1), width, " - 1)");
}

class Printer {
 public:
  Printer(const CheckPlan& plan, absl::string_view file)
      : plan_(plan), file_(absl::CEscape(file)) {}

  CheckedKernel Run(const Tree& tree, const Function& kernel) {
    for (const Variable* parameter : kernel.parameters) {
      if (parameter->is_index) continue;
      result_.parameter_types.push_back(types_.Name(parameter->type));
      result_.arrays.emplace_back(parameter->name);
    }
    std::string prototypes, functions;
    Reach(kernel);
    while (!unprinted_.empty()) {
      const Function& function = *unprinted_.back();
      unprinted_.pop_back();
      StrAppend(&prototypes, Line(function.line), Head(function), ";");
      if (function.is_defined) functions += Definition(function);
    }
    // A table's values can only use earlier ones.
    std::vector<std::string> tables;
    is_in_table_ = true;
    for (const Variable& variable : std::views::reverse(tree.variables)) {
      if (!tables_.contains(&variable)) continue;
      tables.push_back(Line(variable.line) + "CONSTANT ");
      tables.back() += Declaration(variable, {});
    }
    result_.text =
        StrCat(types_.definitions(), "#line 1 \"", file_, "\"\n",
               absl::StrJoin(tables.rbegin(), tables.rend(), ""), prototypes, functions, "\n");
    result_.needs_f64 = types_.has_named_double();
    return std::move(result_);
  }

 private:
  // Names.

  void Reach(const Function& function) {
    if (reached_.insert(&function).second) unprinted_.push_back(&function);
  }

  // Tables from inside functions move out of them, where their names might meet. They take
  // copies of the local constants that they use.
  std::string Name(const Variable& variable) {
    if (variable.name.empty()) return StrCat("hetd_unnamed", variable.slot);
    const bool is_copy = is_in_table_ && variable.qualifiers.is_const &&
                         variable.type->is_number() && variable.initial != nullptr;
    if (variable.slot >= 0 && !is_copy) return StrCat(kUserPrefix, variable.name);
    const size_t number = tables_.try_emplace(&variable, tables_.size()).first->second;
    return StrCat("hetd_table", number, "_", variable.name);
  }

  std::string Temporary(const Type* type) {
    std::string name = StrCat("hetd_t", temporary_count_++);
    StrAppend(&temporaries_, types_.Name(type), " ", name, "; ");
    return name;
  }

  std::string Line(int line) { return StrCat("\n#line ", line_ = line, "\n"); }

  // The line breaks that bring the text to an expression's own line.
  std::string BreaksBefore(const Expression& e) {
    const int count = std::clamp(e.line - line_, 0, 100);
    line_ += count;
    return std::string(count, '\n');
  }

  // Declarations and statements.

  std::string Head(const Function& function) {
    std::string text = StrCat("FUNCTION ", types_.Name(function.result), " ", kUserPrefix,
                              function.name, "(int hetd_all, hetd_State* hetd_state");
    for (const Variable* parameter : function.parameters) {
      StrAppend(&text, ", ", types_.Name(parameter->type, parameter->qualifiers), " ",
                Name(*parameter));
    }
    return text + ")";
  }

  std::string Definition(const Function& function) {
    temporaries_.clear();
    leave_ = function.result == VoidType() ? "return;"
                                           : StrCat("return ", StandIn(function.result), ";");
    std::string body;
    Write(function.body, body);
    return StrCat(Line(function.line), Head(function), " { ", temporaries_, body,
                  " HETD_AFTER_FAULT(", leave_, ") }");
  }

  std::string Declaration(const Variable& variable, Qualifiers qualifiers) {
    std::string text = StrCat(types_.Name(variable.type, qualifiers), " ", Name(variable));
    if (variable.initial != nullptr) return StrCat(text, " = ", Operand(*variable.initial), ";");
    // A pointer that is given no value points to nothing. An integer gets one too, or a compiler
    // could take one value for its check and another for its use.
    if (!variable.type->holds_pointers && !variable.type->is_integer()) return text + ";";
    if (variable.type->is_aggregate()) return text + " = {0};";
    return StrCat(text, "; ", Name(variable), " = ", StandIn(variable.type), ";");
  }

  void Write(const Statement::List& list, std::string& out) {
    for (const Statement* statement : list) Write(*statement, out);
  }

  void WriteBlock(const Statement::List& list, std::string& out) {
    out += " {";
    Write(list, out);
    out += " }";
  }

  void Write(const Statement& s, std::string& out) {
    const std::string condition = s.kind == Statement::Kind::kFor ? BeginFor(s, out) : "";
    if (!s.text.empty() && s.text[0] == '#') StrAppend(&out, "\n", s.text);
    out += Line(s.line);
    switch (s.kind) {
      case Statement::Kind::kBlock:
        WriteBlock(s.body, out);
        break;
      case Statement::Kind::kDeclaration:
        StrAppend(&out, Declaration(*s.variable, s.variable->qualifiers));
        break;
      case Statement::Kind::kExpression:
        StrAppend(&out, Text(*s.value), ";");
        break;
      case Statement::Kind::kIf:
        WriteIf(s, out);
        break;
      case Statement::Kind::kFor:
        StrAppend(&out, "for (; ", condition, "; ");
        StrAppend(&out, s.step != nullptr ? Text(*s.step) : "", ")");
        WriteBlock(s.body, out);
        break;
      case Statement::Kind::kDo:
        out += "do";
        WriteBlock(s.body, out);
        StrAppend(&out, " while (", LoopCondition(s.value), ");");
        break;
      case Statement::Kind::kSwitch:
        StrAppend(&out, "switch (", Text(*s.value), ")");
        WriteBlock(s.body, out);
        break;
      case Statement::Kind::kCase:
        StrAppend(&out, s.value != nullptr ? "case " + Text(*s.value) : "default", ":;");
        break;
      case Statement::Kind::kLabel:
        StrAppend(&out, kUserPrefix, s.text, ":;");
        break;
      case Statement::Kind::kGoto:
        StrAppend(&out, "if (!HETD_GOES_ON) ", leave_, " goto ", kUserPrefix, s.text, ";");
        break;
      case Statement::Kind::kBreak:
        StrAppend(&out, "break;");
        break;
      case Statement::Kind::kContinue:
        StrAppend(&out, "continue;");
        break;
      case Statement::Kind::kReturn:
        StrAppend(&out, "return ", s.value != nullptr ? Text(*s.value) : "", ";");
        break;
    }
  }

  void WriteIf(const Statement& s, std::string& out) {
    StrAppend(&out, "if (", Text(*s.value), ")");
    WriteBlock(s.body, out);
    if (s.otherwise.empty()) return;
    out += " else";
    // Compilers limit the depth of braces, and not the length of a chain of `else if`.
    if (s.otherwise.size() == 1 && s.otherwise[0]->kind == Statement::Kind::kIf) {
      Write(s.otherwise, out);
    } else {
      WriteBlock(s.otherwise, out);
    }
  }

  // Writes the checks that are hoisted out of a loop, and returns its condition.
  std::string BeginFor(const Statement& loop, std::string& out) {
    out += Line(loop.line);
    const auto hoisted = plan_.hoisted.find(&loop);
    if (hoisted == plan_.hoisted.end()) return LoopCondition(loop.value);
    const Expression& test = *loop.value;
    const std::string counter = Text(test[0]), limit = Temporary(test[0].type);
    out += Substitute("$1 = $2; HETD_HIDE($0); HETD_HIDE($1); if (!hetd_all && $0 < $1) {", counter,
                      limit, Operand(test[1]));
    for (const Expression* site : hoisted->second) {
      out += Substitute(" HETD_CHECK_RUN($0, $1, $2, $3);", Text((*site)[0]), counter, limit,
                        site->line);
    }
    out += " }";
    if (loop.text.empty() && loop.body.size() == 1) out += " HETD_UNROLL";
    return Substitute("HETD_GOES_ON && $0 < $1", counter, limit);
  }

  // A device cannot leave a kernel at a fault, so its loops end instead.
  std::string LoopCondition(const Expression* condition) {
    if (condition == nullptr) return "HETD_GOES_ON";
    return StrCat("HETD_GOES_ON && (", Text(*condition), ")");
  }

  // Expressions.

  // What a device uses in place of a value that does not exist. As a divisor, 1 does no harm.
  std::string StandIn(const Type* type) {
    if (type->is_record()) return types_.Name(type) + "_zero";
    if (!type->is_pointer()) return "1";
    return types_.Name(type) + "_make(0, 0, 0, 0, 0)";
  }

  // In brackets, unless it binds at least that tightly. The default suits an argument.
  std::string Operand(const Expression& e, int precedence = 1) {
    const bool is_loose = e.kind == Kind::kBinary ? Precedence(e.text) < std::max(precedence, 2)
                                                  : e.kind == Kind::kConditional && precedence > 1;
    return is_loose && !e.constant ? StrCat("(", Text(e), ")") : Text(e);
  }

  std::string Text(const Expression& e) {
    if (e.constant) return Literal(*e.constant, e.type);
    switch (e.kind) {
      case Kind::kLiteral:
      case Kind::kForeign:
        return StrCat(BreaksBefore(e), e.text);
      case Kind::kVariable:
      case Kind::kElement:
      case Kind::kMember: {
        const Place place = Locate(e);
        return Guarded(place, place.object, e.type);
      }
      case Kind::kAddress:
        return Address(e);
      case Kind::kUnary:
        return StrCat(e.text, " ", Operand(e[0], kUnaryPrecedence));
      case Kind::kBinary:
        return Chain(e);
      case Kind::kAssign:
      case Kind::kPostfix:
        return Assignment(e);
      case Kind::kConditional: {
        std::string text = Operand(e[0], Precedence("||")) + " ? ";
        text += Operand(e[1]) + " : ";
        return text + Operand(e[2]);
      }
      case Kind::kConvert:
        return Conversion(e);
      case Kind::kCast:
        return StrCat("(", types_.Name(e.type), ")",
                      Bare(Operand(e[0], kUnaryPrecedence), e[0].type));
      case Kind::kCall: {
        Reach(*e.function);
        std::string text = StrCat(kUserPrefix, e.text, "(hetd_all, hetd_state");
        for (const Expression* argument : e.operands) StrAppend(&text, ", ", Operand(*argument));
        return text + ")";
      }
      case Kind::kForeignCall:
        return ForeignCall(e);
      case Kind::kList:
        return List(e);
      case Kind::kCompound:
        return StrCat("(HETD_LITERAL(", types_.Name(e.type), ")", List(e[0]), ")");
    }
    return "";
  }

  std::string Guarded(const Place& place, const std::string& action, const Type* type) {
    if (place.checks.empty()) return action;
    return StrCat("(", place.setup, place.checks, " ? ", action, " : ", StandIn(type), ")");
  }

  // `index` names a long. `is_int` is C for whether an int would hold it.
  std::string Check(const Expression& site, const std::string& index, const std::string& bounds,
                    const std::string& is_int = "0") {
    const CheckKind kind = plan_.KindOf(&site);
    if (kind == CheckKind::kNeedless) return "1";
    result_.always_checks |= kind != CheckKind::kProved;
    result_.branches |= kind == CheckKind::kHoisted || kind == CheckKind::kBranch;
    const std::string arguments = Substitute("hetd_state, &$0, $1, $2", index, bounds, site.line);
    if (kind == CheckKind::kClamped) return Substitute("HETD_CLAMP($0, $1)", is_int, arguments);
    return Substitute(
        kind == CheckKind::kBranch ? "hetd_inside($0)" : "(!hetd_all || hetd_inside($0))",
        arguments);
  }

  size_t NumberOfArray(absl::string_view name) {
    const auto [place, is_new] = arrays_.try_emplace(name, result_.arrays.size());
    if (is_new) result_.arrays.emplace_back(name);
    return place->second;
  }

  // The name of something that holds the pointer, once `place` is set up.
  std::string Hold(const Expression& pointer, Place& place) {
    if (pointer.kind == Kind::kVariable && !pointer.variable->has_address) return Text(pointer);
    std::string name = Temporary(pointer.type);
    StrAppend(&place.setup, name, " = ", Operand(pointer), ", ");
    return name;
  }

  // Only a compiler knows whether a foreign value is an integer, and it refuses `|` on any other.
  std::string Count(const Expression& e) {
    const std::string text = Operand(e, kUnaryPrecedence);
    return e.type == ForeignType() ? StrCat("(", text, " | 0)") : text;
  }

  Place Locate(const Expression& e) {
    if (e.kind == Kind::kVariable) return {.object = Name(*e.variable)};
    if (e.kind == Kind::kMember) {
      Place place = Locate(e[0]);
      StrAppend(&place.object, ".", kUserPrefix, e.text);
      return place;
    }
    if (e.kind != Kind::kElement) return {.object = StrCat("(", Text(e), ")")};
    Place place;
    std::string start, bounds, array;
    const Type* type = e[1].type;
    std::string is_int = type->is_integer() && CommonType(type, IntType()) == IntType() ? "1" : "0";
    if (e[0].type->is_array()) {
      place = Locate(e[0]);
      bounds = Substitute("0, $0, $1", e[0].type->length, NumberOfArray(e.text));
    } else {
      const std::string pointer = Hold(e[0], place);
      place.object = pointer + ".base";
      start = pointer + ".at + ";
      array = pointer + ".array";
      is_int += Substitute(" && HETD_IS_ZERO($0.at)", pointer);
      bounds = Substitute("$0.first, $0.end, $0.array", pointer);
    }
    const std::string index = Temporary(LongType());
    StrAppend(&place.setup, index, " = ", start, Count(e[1]), ", ");
    place.Require(Check(e, index, bounds, is_int));
    StrAppend(&place.object, "[", index, "]");
    if (!array.empty()) place.element = StrCat(index, ", ", array);
    return place;
  }

  std::string Address(const Expression& e) {
    const Place place = Locate(e[0]);
    const bool is_one = e[0].type == e.type->element;
    const auto [at, length] = ExtentOf(e);
    const std::string pointer =
        Substitute("$0_make(($0_Bare)$1$2 - $3, $3, 0, $4, $5)", types_.Name(e.type),
                   is_one ? "&" : "", place.object, at, length, NumberOfArray(e.text));
    return Guarded(place, pointer, e.type);
  }

  // A pointer as the machine has it. Anything else stays as it is.
  std::string Bare(const std::string& value, const Type* type) {
    if (!type->is_pointer()) return value;
    return Substitute("($0 = $1, $0.base + $0.at)", Temporary(type), value);
  }

  // The type of `op` on those types, if that is signed arithmetic that may overflow. Otherwise
  // null.
  const Type* OverflowingType(absl::string_view op, const Type* a, const Type* b) const {
    if (is_in_table_ || (op != "+" && op != "-" && op != "*") || !a->is_integer() ||
        !b->is_integer())
      return nullptr;
    const Type* type = CommonType(a, b);
    return type->is_signed ? type : nullptr;
  }

  // Evaluates `b`, and then assigns the object `a` the result of `op` on the two, in `type`.
  std::string Update(const Expression& e, const Type* type, const std::string& a,
                     absl::string_view op, const std::string& b) {
    return Substitute("$0 = $1, $2 = HETD_SIGNED($5, $3, $2, $4, $0)", Temporary(type), b, a,
                      plan_.foreseen_operators.contains(&e) ? "HETD_HAS_ALL_CHECKS" : "1", op,
                      types_.Name(type));
  }

  std::string Chain(const Expression& e) {
    const std::vector<const Expression*> spine = LeftSpine(e);
    int precedence = kUnaryPrecedence;
    std::string text = Operand((*spine.front())[0], precedence);
    std::string steps;  // In a list, since compilers limit the depth of brackets.
    for (const Expression* link : spine) {
      const Expression &left = (*link)[0], &right = (*link)[1];
      const int before = std::exchange(precedence, Precedence(link->text));
      if (before < precedence) text = StrCat("(", text, ")");
      if (const Type* type = OverflowingType(link->text, left.type, right.type)) {
        const std::string result = Temporary(type);
        StrAppend(&steps, result, " = ", text, ", ",
                  Update(*link, type, result, link->text, Operand(right)), ", ");
        text = result;
      } else if (!left.type->is_pointer() || link->text == ",") {
        StrAppend(&text, " ", link->text, " ", Operand(right, precedence + 1));
      } else if (link->type->is_pointer()) {
        text = Substitute("$0_add($1, $2(long)$3)", types_.Name(link->type), text, link->text,
                          Count(right));
      } else {
        text = Bare(text, left.type);
        StrAppend(&text, " ", link->text, " ", Bare(Operand(right), right.type));
      }
    }
    return steps.empty() ? text : StrCat("(", steps, text, ")");
  }

  // Its value is the object's old one. A sum of signed integers is checked.
  std::string AtomicAdd(const Place& place, const Type* type, const std::string& term, int line) {
    const std::string name = types_.Name(type);
    if (!type->is_integer())
      return Substitute("atomic_add(&$0, ($1)($2))", place.object, name, term);
    if (!type->is_signed) {
      return Substitute("($0)atomic_add((GLOBAL $1*)&$2, ($1)($3))", name,
                        types_.Name(IntegerType(type->bits, true)), place.object, term);
    }
    result_.always_checks = result_.branches = true;
    return Substitute(
        "($0 = $2, $1 = atomic_add(&$3, ($7)$0), hetd_check_sum(hetd_state, $1, $0, $4, $5, $6), "
        "$1)",
        Temporary(LongType()), Temporary(type), term, place.object,
        Literal(type->highest(), LongType()), place.element, line, name);
  }

  // Whether an assignment adds to a shared element in a way that atomic_add can.
  bool IsSharedSum(const Expression& e) const {
    const Expression* site = e.operands[0];
    while (site->kind == Kind::kMember ||
           (site->kind == Kind::kElement && (*site)[0].type->is_array()))
      site = site->operands[0];
    const bool has_whole_term = e.kind == Kind::kPostfix || e[1].type->is_integer();
    const bool fits = e.type->is_integer() ? e.type->bits >= 32 && has_whole_term
                                           : e.type->kind == Type::Kind::kReal;
    return fits && (e.text[0] == '+' || e.text[0] == '-') && site->kind == Kind::kElement &&
           !e[0].qualifiers.is_volatile && plan_.IsShared(site);
  }

  std::string SharedSum(const Expression& e, const Place& place) {
    const bool is_postfix = e.kind == Kind::kPostfix;
    const Type* wide = e.type->is_integer() && e.type->is_signed ? LongType() : e.type;
    const std::string term = Temporary(wide);
    const std::string old = AtomicAdd(place, e.type, term, e.line);
    return Substitute("($0 = $1($2)$3, ($4)($5$6))", term, e.text.substr(0, 1), types_.Name(wide),
                      is_postfix ? "1" : Operand(e[1], kUnaryPrecedence), types_.Name(e.type), old,
                      is_postfix ? "" : " + " + term);
  }

  std::string Assignment(const Expression& e) {
    const Place place = Locate(e[0]);
    const bool is_postfix = e.kind == Kind::kPostfix;
    std::string action;
    const absl::string_view op = e.text.substr(0, 1);
    if (IsSharedSum(e)) {
      action = SharedSum(e, place);
    } else if (const Type* type = OverflowingType(op, e.type, is_postfix ? IntType() : e[1].type)) {
      const std::string update =
          Update(e, type, place.object, op, is_postfix ? "1" : Operand(e[1]));
      action = is_postfix ? Substitute("($0 = $1, $2, $0)", Temporary(e.type), place.object, update)
                          : StrCat("(", update, ")");
    } else if (!e.type->is_pointer() || e.text == "=") {
      action = StrCat("(", place.object, " ", e.text, " ", is_postfix ? "" : Operand(e[1]), ")");
    } else if (is_postfix) {
      action = Substitute("($0 = $1, $1.at$2, $0)", Temporary(e.type), place.object, e.text);
    } else {
      action = Substitute("($0.at $1 $2, $0)", place.object, e.text, Count(e[1]));
    }
    return Guarded(place, action, e.type);
  }

  std::string Conversion(const Expression& e) {
    if (!e[0].type->is_pointer()) return StandIn(e.type);
    Place place;
    const std::string from = Hold(e[0], place), name = types_.Name(e.type);
    const auto size = [](const Type* pointer) {
      return std::max<int64_t>(pointer->element->bytes, 1);
    };
    if (size(e[0].type) % size(e.type) == 0) {
      return Substitute(
          "($0$1_make(($1_Bare)$2.base, $2.at * $3, $2.first * $3, $2.end * $3, $2.array))",
          place.setup, name, from, size(e[0].type) / size(e.type));
    }
    // Larger elements are laid out from where it points.
    return Substitute("($0HETD_RECOUNT($1, $2, $3, $4))", place.setup, name, from, size(e[0].type),
                      size(e.type));
  }

  std::string ForeignCall(const Expression& e) {
    Place place;
    std::string text = StrCat(e.text, "(");
    text.insert(0, BreaksBefore(e));
    for (const Expression* argument : e.operands) {
      if (text.back() != '(') text += ", ";
      if (!argument->type->is_pointer()) {
        text += Operand(*argument);
        continue;
      }
      const std::string pointer = Hold(*argument, place);
      const std::string index = Temporary(LongType());
      StrAppend(&place.setup, index, " = ", pointer, ".at, ");
      place.Require(Check(e, index, Substitute("$0.first, $0.end, $0.array", pointer)));
      StrAppend(&text, pointer, ".base + ", index);
      if (e.text != "atomic_add" || e.operands.size() != 2 || argument != e.operands[0]) continue;
      place.object = Substitute("$0.base[$1]", pointer, index);
      place.element = Substitute("$0, $1.array", index, pointer);
      return Guarded(place, AtomicAdd(place, argument->type->element, Operand(e[1]), e.line),
                     e.type);
    }
    // sincos has no value.
    const bool is_void = !place.checks.empty() && absl::StartsWith(e.text, "sincos");
    return Guarded(place, is_void ? StrCat("(", text, "), 1)") : text + ")", e.type);
  }

  std::string List(const Expression& e) {
    if (e.operands.empty()) return "{0}";
    if (e.type->is_union && e.operands.size() > 1) {
      return StrCat("{.", kUserPrefix, e.type->members[e.operands.size() - 1].name, " = ",
                    Operand(*e.operands.back()), "}");
    }
    std::string text = "{";
    for (size_t i = 0; i < e.operands.size(); ++i) {
      const Type* type = e.type->is_array() ? e.type->element : e.type->members[i].type;
      if (i > 0) text += ", ";
      if (e.operands[i] == nullptr) {
        text += type->is_number() ? "0" : "{0}";
      } else if (type->is_number() && type != e[i].type) {
        // C++ refuses to narrow in braces.
        StrAppend(&text, "(", types_.Name(type), ")", Operand(e[i], kUnaryPrecedence));
      } else {
        text += Operand(e[i]);
      }
    }
    return text + "}";
  }

  const CheckPlan& plan_;
  const std::string file_;
  CheckedKernel result_;
  TypePrinter types_;
  absl::flat_hash_set<const Function*> reached_;
  std::vector<const Function*> unprinted_;
  absl::flat_hash_map<const Variable*, size_t> tables_;
  absl::flat_hash_map<absl::string_view, size_t> arrays_;
  bool is_in_table_ = false;
  int line_ = 0;
  int temporary_count_ = 0;
  // Of the function that is being printed.
  std::string temporaries_;
  std::string leave_;
};

}  // namespace

CheckedKernel Print(const Tree& tree, const Function& kernel, const CheckPlan& plan,
                    absl::string_view file) {
  return Printer(plan, file).Run(tree, kernel);
}

}  // namespace hetd::jit
