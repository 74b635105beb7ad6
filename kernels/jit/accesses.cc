#include "kernels/jit/accesses.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/types/span.h"

namespace hetd::jit {
namespace {

using Kind = Expression::Kind;
using Op = Term::Op;

constexpr int64_t kMaxTraceSteps = 1 << 20;
constexpr int kMaxTraceDepth = 1000;
constexpr TermId kNoTerm = -1;

// An integer, or a pointer: an offset in an array. Anything else has no term.
struct Value {
  bool operator==(const Value&) const = default;

  TermId term = kNoTerm;
  int array = kAnyArray;
  int64_t length = 0;
};

// What is known at one point of a function.
struct Path {
  TermId guard = Terms::kTrue;  // Holds exactly if control gets here.
  std::vector<Value> variables;
};

struct Frame {
  const Function* function = nullptr;
  Path path;
  std::vector<const Variable*> assigned;
  std::vector<std::pair<TermId, Value>> returns;  // Each with its guard.
};

struct Use {
  bool reads = false;
  bool writes = false;
  bool only_updates = false;
  bool adds = false;
};

std::optional<Op> ArithmeticOf(absl::string_view text) {
  constexpr std::pair<absl::string_view, Op> kOps[] = {
      {"+", Op::kAdd},       {"-", Op::kSubtract},   {"*", Op::kMultiply},    {"/", Op::kDivide},
      {"%", Op::kRemainder}, {"<<", Op::kShiftLeft}, {">>", Op::kShiftRight}, {"&", Op::kBitAnd},
      {"|", Op::kBitOr},     {"^", Op::kBitXor}};
  for (const auto& [spelling, op] : kOps) {
    if (spelling == text) return op;
  }
  return std::nullopt;
}

// The step of a `while` loop is its last statement.
const Expression* StepIn(const Statement& loop) {
  if (loop.step != nullptr || loop.body.empty()) return loop.step;
  const Statement& last = *loop.body.back();
  return last.kind == Statement::Kind::kExpression ? last.value : nullptr;
}

// Widens [low, high] to all the items of an initial value, and says whether they are constants.
bool SpanConstants(const Expression* item, const Type* type, Int128& low, Int128& high) {
  if (item != nullptr && item->kind == Kind::kList) {
    if (std::ssize(item->operands) < item->type->length) SpanConstants(nullptr, type, low, high);
    return std::ranges::all_of(item->operands, [&](const Expression* inner) {
      return SpanConstants(inner, type, low, high);
    });
  }
  if (item != nullptr && !item->constant) return false;
  const Int128 value = item != nullptr ? Wrap(*item->constant, type) : 0;
  low = std::min(low, value);
  high = std::max(high, value);
  return true;
}

class Tracer {
 public:
  explicit Tracer(AccessPattern& pattern) : pattern_(pattern), terms_(pattern.terms) {}

  // Says whether it could follow all of the kernel.
  bool Trace(const Function& kernel) {
    std::vector<Value> arguments;
    arguments.reserve(kernel.parameters.size());
    int axis = 0, number = 0;
    for (const Variable* parameter : kernel.parameters) {
      const Type* type = parameter->type;
      arguments.push_back(parameter->is_index  ? Value{terms_.Index(axis++)}
                          : type->is_pointer() ? Value{Zero(), number}
                          : type->is_integer() ? Value{terms_.Parameter(number, type)}
                                               : Value{});
      if (!parameter->is_index) ++number;
    }
    Call(kernel, arguments);
    return !is_lost_;
  }

 private:
  TermId& guard() { return frame_.path.guard; }
  TermId Zero() { return terms_.Constant(0, LongType()); }
  // Holds for some iterations, and nothing says which.
  TermId Perhaps(TermId condition) { return terms_.And(condition, terms_.Data(BoolType())); }

  bool Spend(size_t steps) {
    steps_ += static_cast<int64_t>(steps);
    is_lost_ |= steps_ > kMaxTraceSteps || depth_ > kMaxTraceDepth;
    return !is_lost_;
  }

  Value As(Value value, const Type* type) {
    if (!type->is_integer()) return type->is_pointer() ? value : Value{};
    return {value.term == kNoTerm ? terms_.Data(type) : terms_.Convert(value.term, type)};
  }
  TermId Holds(const Expression& condition) { return As(Evaluate(condition), BoolType()).term; }

  void Set(const Variable& variable, Value value) {
    if (!variable.IsFollowed()) return;
    frame_.path.variables[variable.slot] = As(value, variable.type);
    frame_.assigned.push_back(&variable);
  }
  void Forget(const std::vector<const Variable*>& variables) {
    if (!Spend(variables.size())) return;
    for (const Variable* variable : variables) Set(*variable, {});
  }
  std::vector<const Variable*> AssignedIn(const Statement& statement) const {
    const auto first = frame_.function->assignments.begin();
    return {first + static_cast<ptrdiff_t>(statement.first_assignment),
            first + static_cast<ptrdiff_t>(statement.end_assignment)};
  }

  // A device skips the rest of an operation whose check fails, and so what that would assign.
  Value EvaluateAfterCheck(const Expression& operand) {
    const auto before = std::ssize(frame_.assigned);
    const Value value = Evaluate(operand);
    Forget({frame_.assigned.begin() + before, frame_.assigned.end()});
    return value;
  }

  Value Select(TermId condition, const Value& a, const Value& b) {
    if (a == b) return a;
    if (a.term == kNoTerm || b.term == kNoTerm || a.array != b.array || a.length != b.length) {
      return {};
    }
    // Both are values of one type, and so the wider of their own types holds both.
    const Type *first = terms_[a.term].type, *second = terms_[b.term].type;
    const bool is_unsigned_long = std::max(first->highest(), second->highest()) > INT64_MAX;
    const Type* type = first == second ? first : IntegerType(64, !is_unsigned_long);
    return {terms_.Select(condition, a.term, b.term, type), a.array, a.length};
  }

  // Follows both sides of a condition, and joins them.
  template <typename Yes, typename No>
  Value Branch(TermId condition, Yes yes, No no) {
    if (!Spend(frame_.path.variables.size() / 4)) return {};
    Path other = frame_.path;
    other.guard = terms_.And(guard(), terms_.Not(condition));
    guard() = terms_.And(guard(), condition);
    const Value a = yes();
    std::swap(other, frame_.path);
    const Value b = no();
    if (other.guard == Terms::kFalse) return b;
    if (guard() == Terms::kFalse) {
      frame_.path = std::move(other);
      return a;
    }
    guard() = terms_.Or(other.guard, guard());
    for (size_t slot = 0; slot < other.variables.size(); ++slot) {
      Value& variable = frame_.path.variables[slot];
      variable = Select(condition, other.variables[slot], variable);
    }
    return Select(condition, a, b);
  }

  Value Call(const Function& function, const std::vector<Value>& arguments) {
    is_lost_ |= function.has_jumps || !function.is_defined;
    if (!Spend(function.slots)) return {};
    Frame caller =
        std::exchange(frame_, {&function, {guard(), std::vector<Value>(function.slots)}});
    for (size_t i = 0; i < arguments.size(); ++i) Set(*function.parameters[i], arguments[i]);
    Execute(function.body);
    std::optional<Value> result;
    if (guard() != Terms::kFalse) result = Value{};
    for (const auto& [condition, value] : std::views::reverse(frame_.returns)) {
      result = result ? Select(condition, value, *result) : value;
    }
    frame_ = std::move(caller);
    return result.value_or(Value{});
  }

  // Statements.

  Value Execute(const Statement::List& list) {
    for (const Statement* statement : list) Execute(*statement);
    return {};
  }

  void Execute(const Statement& statement) {
    ++depth_;
    const absl::Cleanup leave = [&] { --depth_; };
    if (!Spend(1) || guard() == Terms::kFalse) return;
    switch (statement.kind) {
      case Statement::Kind::kBlock:
        Execute(statement.body);
        break;
      case Statement::Kind::kDeclaration: {
        const Variable& variable = *statement.variable;
        Set(variable, {});
        if (variable.initial != nullptr) Set(variable, Evaluate(*variable.initial));
        break;
      }
      case Statement::Kind::kExpression:
        unused_ = statement.value;
        Evaluate(*statement.value);
        break;
      case Statement::Kind::kIf:
        Branch(
            Holds(*statement.value), [&] { return Execute(statement.body); },
            [&] { return Execute(statement.otherwise); });
        break;
      case Statement::Kind::kFor:
      case Statement::Kind::kDo:
        Loop(statement);
        break;
      case Statement::Kind::kSwitch:
        Switch(statement);
        break;
      case Statement::Kind::kReturn: {
        const Value value = statement.value != nullptr ? Evaluate(*statement.value) : Value{};
        frame_.returns.emplace_back(guard(), As(value, frame_.function->result));
        guard() = Terms::kFalse;
        break;
      }
      case Statement::Kind::kBreak:
      case Statement::Kind::kContinue:
        guard() = Terms::kFalse;
        break;
      default:
        break;
    }
  }

  // Follows one pass, which stands for any. What the loop assigns is unknown, but for its counters.
  void Loop(const Statement& loop) {
    pattern_.is_straight = false;
    const std::vector<const Variable*> assigned = AssignedIn(loop);
    const TermId before = guard();
    const size_t returns = frame_.returns.size();
    const bool tests_first = loop.kind == Statement::Kind::kFor && loop.value != nullptr;
    const auto counters = CountersOf(loop, assigned);
    Forget(assigned);
    for (const auto& [variable, counter] : counters) Set(*variable, {counter});
    if (counters.empty() || loop.step == nullptr) {
      pattern_.has_only_counted_loops = pattern_.ends_on_any_data = false;
    }
    if (!counters.empty() && terms_[Unrecorded([&] { return Holds(*loop.value); })].is_from_data) {
      Forget(assigned);
      pattern_.ends_on_any_data = false;
      pattern_.data_loops.push_back({&loop, assigned});
    }

    guard() = Perhaps(before);
    if (tests_first) {
      const TermId condition = Holds(*loop.value);
      guard() = terms_.And(guard(), condition);
    }
    const TermId inside = guard();
    Execute(loop.body);
    guard() = Perhaps(inside);
    Forget(assigned);
    for (const auto& [variable, counter] : counters) Set(*variable, {counter});
    if (const Expression* last = tests_first || loop.value == nullptr ? loop.step : loop.value) {
      Evaluate(*last);
    }
    Forget(assigned);
    guard() = frame_.returns.size() == returns ? before : Perhaps(before);
  }

  // The variables that only the loop's step changes, by adding to them, with their terms.
  std::vector<std::pair<const Variable*, TermId>> CountersOf(
      const Statement& loop, const std::vector<const Variable*>& assigned) {
    std::vector<std::pair<const Variable*, TermId>> counters;
    if (loop.kind != Statement::Kind::kFor || loop.value == nullptr) return counters;
    for (const Expression* rest = StepIn(loop); rest != nullptr && Spend(assigned.size());) {
      const bool is_list = rest->kind == Kind::kBinary && rest->text == ",";
      const Expression& change = is_list ? (*rest)[1] : *rest;
      rest = is_list ? rest->operands[0] : nullptr;
      if (change.kind != Kind::kAssign && change.kind != Kind::kPostfix) continue;
      const Variable* variable = change[0].variable;
      if (variable == nullptr || !variable->IsFollowed() || !variable->type->is_integer() ||
          std::ranges::count(assigned, variable) != 1) {
        continue;
      }
      const TermId start = As(frame_.path.variables[variable->slot], variable->type).term;
      const TermId step = Unrecorded([&] {
        Forget(assigned);
        return StepOf(change, *variable);
      });
      if (step == kNoTerm) continue;
      pattern_.ends_on_any_data &= !terms_[step].is_from_data;
      // An unsigned one may wrap round.
      const Type* type = variable->type;
      if (!type->is_signed && !terms_[start].is_from_data) {
        counters.emplace_back(variable, terms_.Between(0, type->highest(), type));
        continue;
      }
      // By induction: no step overflows, if none does from a value that was reached without.
      const TermId now = terms_.Counter(start, step, type);
      const TermId continues = Unrecorded([&] {
        Forget(assigned);
        Set(*variable, {now});
        return Holds(*loop.value);
      });
      const TermId next = terms_.Select(continues, terms_.Arithmetic(Op::kAdd, now, step, type),
                                        terms_.Constant(0, type), type);
      counters.emplace_back(variable, terms_.Counter(start, step, type, next));
    }
    return counters;
  }

  TermId StepOf(const Expression& change, const Variable& variable) {
    const Type* type = variable.type;
    const Expression* sum = &change;
    if (change.text == "=") {
      sum = change.operands[1];
      if (sum->kind != Kind::kBinary || (*sum)[0].variable != &variable) return kNoTerm;
    }
    const bool is_one = change.kind == Kind::kPostfix;
    if ((sum->text[0] != '+' && sum->text[0] != '-') ||
        CommonType(type, is_one ? IntType() : (*sum)[1].type) != type) {
      return kNoTerm;
    }
    const TermId size = is_one ? terms_.Constant(1, type) : As(Evaluate((*sum)[1]), type).term;
    return sum->text[0] == '+' ? size : terms_.Arithmetic(Op::kSubtract, Zero(), size, type);
  }

  // Finds a term, and leaves no other trace.
  template <typename Find>
  TermId Unrecorded(Find find) {
    Spend(frame_.path.variables.size() / 4);
    Path path = frame_.path;
    const size_t accesses = pattern_.accesses.size();
    const TermId term = find();
    pattern_.accesses.resize(accesses);
    frame_.path = std::move(path);
    return term;
  }

  void Switch(const Statement& statement) {
    Evaluate(*statement.value);
    const std::vector<const Variable*> assigned = AssignedIn(statement);
    const Path before = frame_.path;
    guard() = Terms::kFalse;
    for (const Statement* inner : statement.body) {
      if (inner->kind == Statement::Kind::kCase && Spend(before.variables.size() / 4)) {
        frame_.path = {Perhaps(before.guard), before.variables};
        Forget(assigned);
      }
      Execute(*inner);
    }
    frame_.path = {Perhaps(before.guard), before.variables};
    Forget(assigned);
  }

  // Expressions.

  Value Evaluate(const Expression& e) {
    ++depth_;
    const absl::Cleanup leave = [&] { --depth_; };
    if (!Spend(1) || guard() == Terms::kFalse) return As({}, e.type);
    return e.constant ? Value{terms_.Constant(*e.constant, e.type)} : As(Compute(e), e.type);
  }

  Value Compute(const Expression& e) {
    switch (e.kind) {
      case Kind::kVariable:
        return e.variable->IsFollowed() ? frame_.path.variables[e.variable->slot] : Value{};
      case Kind::kElement:
      case Kind::kMember:
        Record(Locate(e), {.reads = true});
        return FromTable(e);
      case Kind::kAddress: {
        const std::vector<ElementAccess> way = Locate(e[0]);
        Record(way, {true, true});
        // If a check on the way fails, the pointer is to nothing.
        const auto [at, length] = ExtentOf(e);
        return {way.empty() ? terms_.Constant(at, LongType()) : terms_.Data(LongType()), kOwnArray,
                length};
      }
      case Kind::kUnary:
        return Unary(e);
      case Kind::kBinary: {
        const std::vector<const Expression*> spine = LeftSpine(e);
        Value left = Evaluate((*spine.front())[0]);
        for (const Expression* link : spine) left = Note(*link, Binary(*link, left));
        return left;
      }
      case Kind::kAssign:
      case Kind::kPostfix:
        return Assign(e);
      case Kind::kConditional:
        return Branch(
            Holds(e[0]), [&] { return As(Evaluate(e[1]), e.type); },
            [&] { return As(Evaluate(e[2]), e.type); });
      case Kind::kConvert:
      case Kind::kCast: {
        const Value value = Evaluate(e[0]);
        return e[0].type->element == e.type->element ? value : Value{};
      }
      case Kind::kForeignCall:
        return ForeignCall(e);
      default: {
        std::vector<Value> values;
        for (const Expression* operand : e.operands) {
          if (operand != nullptr) values.push_back(Evaluate(*operand));
        }
        return e.kind == Kind::kCall ? Call(*e.function, values) : Value{};
      }
    }
  }

  // The subscripts that lead to an object.
  std::vector<ElementAccess> Locate(const Expression& object) {
    if (object.kind == Kind::kMember) return Locate(object[0]);
    if (object.kind != Kind::kElement) {
      if (object.kind != Kind::kVariable) Evaluate(object);
      return {};
    }
    std::vector<ElementAccess> way;
    Value start = {Zero(), kOwnArray, object[0].type->length};
    if (object[0].type->is_array()) {
      way = Locate(object[0]);
    } else {
      start = Evaluate(object[0]);
    }
    way.push_back(AccessTo(object, Offset(Op::kAdd, start, Evaluate(object[1]))));
    return way;
  }

  ElementAccess AccessTo(const Expression& site, const Value& pointer) {
    return {&site, pointer.array, pointer.length, As(pointer, LongType()).term};
  }

  void Record(absl::Span<const ElementAccess> way, Use use) {
    for (ElementAccess access : way) {
      access.guard = guard();
      access.reads = use.reads;
      access.writes = use.writes;
      access.only_updates = use.only_updates;
      access.adds = use.adds;
      pattern_.accesses.push_back(access);
    }
  }

  // An element of a constant table lies between the least and the greatest.
  Value FromTable(const Expression& element) {
    const Expression* table = &element;
    while (table->kind == Kind::kElement && (*table)[0].type->is_array())
      table = table->operands[0];
    const Variable* variable = table->variable;
    if (variable == nullptr || !variable->qualifiers.is_const || variable->initial == nullptr ||
        !element.type->is_integer() || !Spend(variable->type->bytes / 64)) {
      return {};
    }
    Int128 low = element.type->highest(), high = element.type->lowest();
    if (!SpanConstants(variable->initial, element.type, low, high)) return {};
    // A device takes 1 for an element whose check fails.
    return {terms_.Between(std::min<Int128>(low, 1), std::max<Int128>(high, 1), element.type)};
  }

  Value Offset(Op op, Value pointer, const Value& count) {
    if (pointer.term == kNoTerm) return {};
    pointer.term = terms_.Arithmetic(op, pointer.term, As(count, LongType()).term, LongType());
    return pointer;
  }

  Value Unary(const Expression& e) {
    if (e.text == "!") return {terms_.Not(Holds(e[0]))};
    const Value operand = Evaluate(e[0]);
    if (e.text == "+" || !e.type->is_integer()) return operand;
    const TermId from = terms_.Constant(e.text == "~" ? -1 : 0, e.type);
    return {terms_.Arithmetic(Op::kSubtract, from, operand.term, e.type)};
  }

  Value Binary(const Expression& e, const Value& left) {
    if (e.text == ",") return Evaluate(e[1]);
    if (e.text != "&&" && e.text != "||") {
      return Combine(e.text, left, e[0].type, Evaluate(e[1]), e[1].type);
    }
    const bool is_and = e.text == "&&";
    const TermId first = As(left, BoolType()).term;
    TermId second = Terms::kFalse;
    Branch(
        is_and ? first : terms_.Not(first), [&] { return Value{second = Holds(e[1])}; },
        [] { return Value{}; });
    return {is_and ? terms_.And(first, second) : terms_.Or(first, second)};
  }

  Value Note(const Expression& operation, Value result) {
    result = As(result, operation.type);
    if (operation.type->is_integer()) pattern_.operators.emplace_back(&operation, result.term);
    return result;
  }

  void NoteDivision(const Type* left_type, const Value& divisor, const Type* type) {
    if (left_type->kind == Type::Kind::kReal || type->kind == Type::Kind::kReal) return;
    pattern_.ends_on_any_data &= divisor.term != kNoTerm && !terms_[divisor.term].is_from_data;
  }

  Value Combine(absl::string_view text, const Value& left, const Type* left_type,
                const Value& right, const Type* right_type) {
    const std::optional<Op> op = ArithmeticOf(text);
    if (op == Op::kDivide || op == Op::kRemainder) NoteDivision(left_type, right, right_type);
    if (op && left_type->is_pointer() && !right_type->is_pointer()) return Offset(*op, left, right);
    if (!left_type->is_integer() || !right_type->is_integer()) return {};
    const bool is_shift = op == Op::kShiftLeft || op == Op::kShiftRight;
    const Type* type = CommonType(left_type, is_shift ? IntType() : right_type);
    const TermId a = As(left, type).term, b = As(right, is_shift ? right_type : type).term;
    if (op) return {terms_.Arithmetic(*op, a, b, type)};
    const TermId test = text == "<" || text == ">="   ? terms_.Less(a, b)
                        : text == ">" || text == "<=" ? terms_.Less(b, a)
                                                      : terms_.Equal(a, b);
    return {text.size() == 1 || text == "==" ? test : terms_.Not(test)};
  }

  Value Assign(const Expression& e) {
    const Expression& object = e[0];
    const bool is_postfix = e.kind == Kind::kPostfix;
    if (object.kind != Kind::kVariable) {
      const bool is_unused = &e == unused_;
      const std::vector<ElementAccess> way = Locate(object);
      const Value value = is_postfix ? Value{} : EvaluateAfterCheck(e[1]);
      if (e.text == "/=" || e.text == "%=") NoteDivision(object.type, value, e[1].type);
      Record(way, {.reads = e.text != "=",
                   .writes = true,
                   .only_updates = is_unused,
                   .adds = e.text[0] == '+' || e.text[0] == '-'});
      return {};
    }
    Value value = is_postfix ? Value{terms_.Constant(1, IntType())} : Evaluate(e[1]);
    const Value old = Evaluate(object);
    if (e.text != "=") {
      value = Combine(e.text.substr(0, e.text.size() - 1), old, object.type, value,
                      is_postfix ? IntType() : e[1].type);
    }
    Set(*object.variable, Note(e, value));
    return is_postfix ? old : Evaluate(object);
  }

  Value ForeignCall(const Expression& e) {
    constexpr std::array kInstructions = {"abs",  "labs", "min", "max", "fabs",
                                          "fmin", "fmax", "fma", "sqrt"};
    if (std::ranges::count(kInstructions, e.text) == 0) pattern_.is_straight = false;
    const bool is_checked = std::ranges::any_of(
        e.operands, [](const Expression* operand) { return operand->type->is_pointer(); });
    std::vector<TermId> terms;
    for (const Expression* operand : e.operands) {
      const Value value = is_checked ? EvaluateAfterCheck(*operand) : Evaluate(*operand);
      if (operand->type->is_pointer()) Record({AccessTo(e, value)}, {true, true});
      if (e.type->is_integer()) terms.push_back(As(value, e.type).term);
    }
    if (!e.type->is_integer()) return {};
    // Of min, max, abs and labs.
    if (terms.size() == 1)
      terms.push_back(terms_.Arithmetic(Op::kSubtract, Zero(), terms[0], e.type));
    if (!e.type->is_signed && e.operands.size() == 1) return {};
    const TermId is_less = terms_.Less(terms[0], e.operands.size() == 1 ? Zero() : terms[1]);
    if (e.text != "min") std::swap(terms[0], terms[1]);
    return {terms_.Select(is_less, terms[0], terms[1], e.type)};
  }

  AccessPattern& pattern_;
  Terms& terms_;
  Frame frame_;
  const Expression* unused_ = nullptr;  // That of the latest statement, which drops its value.
  int64_t steps_ = 0;
  int depth_ = 0;
  bool is_lost_ = false;
};

}  // namespace

AccessPattern FindAccesses(const Function& kernel) {
  AccessPattern pattern;
  if (!Tracer(pattern).Trace(kernel)) {
    pattern = {.is_straight = false, .has_only_counted_loops = false, .ends_on_any_data = false};
    pattern.accesses = {{.index = pattern.terms.Data(LongType()), .reads = true, .writes = true}};
    return pattern;
  }
  for (const ElementAccess& access : pattern.accesses) pattern.foreseen.insert(access.site);
  for (const ElementAccess& access : pattern.accesses) {
    if (access.array == kAnyArray || pattern.terms[access.index].is_from_data) {
      pattern.foreseen.erase(access.site);
    }
  }
  return pattern;
}

}  // namespace hetd::jit
