// A source in the kernel dialect as a typed tree. The parser makes it, the analysis of accesses
// reads it, and the printer writes it out for the back ends' compilers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "kernels/jit/types.h"
#include "scheduler/memory/tile.h"

namespace hetd::jit {

struct Expression;
struct Function;

struct Variable {
  // Only its own function's assignments change it.
  bool IsFollowed() const { return slot >= 0 && !has_address && !qualifiers.is_volatile; }

  absl::string_view name;
  int line = 0;
  const Type* type = nullptr;
  Qualifiers qualifiers;
  const Expression* initial = nullptr;
  int slot = -1;             // Its place among its function's variables, or -1 for a CONSTANT.
  bool has_address = false;  // Something points to it, so it may change unseen.

  // How a parameter was written: as INDEX, or as IN, OUT or INOUT.
  bool is_index = false;
  std::optional<scheduler::Access> access;
};

// C's shorthands are spelled out. `*p` and `p->m` are elements of p, `&p[i]` is `p + i`, and an
// array that is used as a value is a kAddress. So memory is reached only by a kElement, or by a
// pointer that is given to a foreign function.
struct Expression {
  enum class Kind : uint8_t {
    kLiteral,      // `text`
    kForeign,      // `text`, a name that the source does not declare
    kVariable,     // `variable`
    kElement,      // 0[1], where 0 is a pointer or an array
    kMember,       // 0.`text`
    kAddress,      // Of 0, or of its first element. `text` names it
    kUnary,        // `text` 0
    kBinary,       // 0 `text` 1. In `+` and `-`, a pointer comes first
    kAssign,       // 0 `text` 1. `++x` is `x += 1`
    kPostfix,      // 0 `text`
    kConditional,  // 0 ? 1 : 2
    kConvert,      // 0, as a pointer of another type. 0 is a pointer, or zero
    kCast,         // (`type`) 0
    kCall,         // `function`(operands)
    kForeignCall,  // `text`(operands)
    kList,         // {operands}, one for each element or member, and null for one that is left out
    kCompound,     // (`type`) 0, where 0 is a kList
  };

  const Expression& operator[](size_t index) const { return *operands[index]; }

  Kind kind;
  int line = 0;
  const Type* type = nullptr;
  absl::string_view text;
  std::vector<const Expression*> operands;
  Qualifiers qualifiers;  // Of the object that it names.
  Variable* variable = nullptr;
  const Function* function = nullptr;
  std::optional<Int128> constant;  // Its value, if that is an integer that the parser knows.
  int height = 0;                  // A chain of operators on numbers counts once.
};

struct Statement {
  enum class Kind : uint8_t {
    kBlock,        // {body}
    kDeclaration,  // `variable`
    kExpression,   // `value`;
    kIf,           // if (`value`) {body} else {otherwise}
    kFor,          // for (; `value`; `step`) {body}, where both may be null. `text` is a pragma
    kDo,           // do {body} while (`value`)
    kSwitch,       // switch (`value`) {body}
    kCase,         // case `value`:, or default: without one
    kLabel,        // `text`:
    kGoto,         // goto `text`
    kBreak,
    kContinue,
    kReturn,  // `value` may be null
  };
  using List = std::vector<const Statement*>;

  Kind kind;
  int line = 0;
  absl::string_view text;
  const Variable* variable = nullptr;
  const Expression* value = nullptr;
  const Expression* step = nullptr;
  List body;
  List otherwise;
  // The part of its function's `assignments` that a loop or a switch holds.
  size_t first_assignment = 0;
  size_t end_assignment = 0;
};

struct Function {
  absl::string_view name;
  int line = 0;
  bool is_kernel = false;
  bool is_defined = false;
  bool has_jumps = false;  // A goto, or a case label inside another statement.
  const Type* result = nullptr;
  std::vector<const Variable*> parameters;
  Statement::List body;
  int slots = 0;
  std::vector<const Variable*> assignments;  // The variable of each, in the order of the text.
};

// Owns its nodes, which point at each other and into the source's text.
struct Tree {
  Tree() = default;
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  std::deque<Function> functions;
  std::deque<Variable> variables;
  std::deque<Statement> statements;
  std::deque<Expression> expressions;
  std::deque<std::string> strings;
  TypeTable types;
};

// How tightly a binary operator binds, from 1 for a comma upwards. 0 for any other text.
int Precedence(absl::string_view binary_operator);

// A pointer may reach `length` elements, and points to the one numbered `at`.
struct Extent {
  int64_t at = 0;
  int64_t length = 1;
};

// Of a kAddress. Adjacent members of a struct that are numbers of one type count as an array.
Extent ExtentOf(const Expression& address);

// `a + b + c` leans to the left, and may be far too long to follow by recursion. This gives the
// binary expressions down the left side of one, the innermost first.
std::vector<const Expression*> LeftSpine(const Expression& binary);

}  // namespace hetd::jit
