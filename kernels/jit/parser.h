// Reads preprocessed tokens into a Tree, by recursive descent. It resolves names and types, and
// refuses what it cannot read or what would escape the bounds checks. Other mistakes, such as
// writing to a constant, are left to the back ends' compilers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/jit/tokens.h"
#include "kernels/jit/tree.h"

namespace hetd::jit {

// Compilers crash or crawl on deep nests, and so would the passes over the tree.
inline constexpr int kMaxBrackets = 256;
// Counts what nests without brackets too, such as each `else if`.
inline constexpr int kMaxNesting = 1024;

// The start of some of a user's text, in quotes, for a message.
std::string Excerpt(absl::string_view text);

// An error begins with its line and a colon.
class Parser {
 public:
  static absl::Status Parse(std::vector<Token> tokens, Tree& tree);
  // The value of the condition of an #if.
  static absl::StatusOr<int64_t> Evaluate(std::vector<Token> tokens);

 private:
  using Operands = std::vector<const Expression*>;

  // What a declaration says of one name.
  struct Declared {
    const Type* type = nullptr;
    Qualifiers qualifiers;
    absl::string_view name;
    bool is_index = false;
    std::optional<scheduler::Access> access;
    bool is_typedef = false;
    bool is_static = false;
    bool is_kernel = false;
  };
  // One of these is set.
  struct Symbol {
    Variable* variable = nullptr;
    Function* function = nullptr;
    const Expression* enumerator = nullptr;
    std::optional<Declared> alias;
  };
  struct Scope {
    absl::flat_hash_map<absl::string_view, Symbol> names;
    absl::flat_hash_map<absl::string_view, Type*> tags;
  };
  // Counts a level of recursion, until it is destroyed.
  class Nesting {
   public:
    explicit Nesting(Parser& parser) : parser_(parser) { parser.CheckNesting(++parser.nesting_); }
    ~Nesting() { --parser_.nesting_; }

   private:
    Parser& parser_;
  };

  // Tokens, scopes and statements: parser.cc. After a failure only the end of the tokens is seen,
  // and every function returns something harmless.
  Parser(std::vector<Token> tokens, Tree& tree);
  bool AtEnd() const { return next_ >= tokens_.size(); }
  const Token& Peek(size_t ahead = 0) const;
  Token Take();
  bool Accept(absl::string_view text);
  void Expect(absl::string_view text);
  // Takes `closer` and returns false, if that is next.
  bool ContinuesUntil(absl::string_view closer);
  absl::string_view TakeName();
  void FailExpecting(absl::string_view wanted);
  void Fail(absl::string_view cause);
  void FailAt(int line, absl::string_view cause);
  void CheckNesting(int levels);
  int LastLine() const;
  const Symbol* Find(absl::string_view name) const;

  Statement& NewStatement(Statement::Kind kind, Statement::List& list);
  void ReadStatement(Statement::List& list);
  bool ReadLabel(Statement::List& list);
  bool ReadJump(Statement::List& list);
  void ReadBlock(Statement::List& list);
  void ReadBody(Statement::List& list);
  void ReadLoop(Statement::List& list, absl::string_view pragma);
  void ReadSwitch(Statement::List& list);
  const Expression* ReadCondition();

  // parse_declarations.cc
  bool StartsType(size_t ahead = 0) const;
  void ReadDeclaration(Statement::List* list);
  Declared ReadSpecifiers();
  bool ReadQualifier(Declared& declared);
  const Type* ReadRecord(bool is_union);
  void ReadEnumeration();
  Declared ReadDeclarator(Declared declared);
  const Type* ReadDimensions(const Type* element);
  const Type* ReadTypeName();
  const Type* Checked(const Type* type);
  // Returns whether it had a body.
  bool ReadFunction(const Declared& declared);
  Variable& Declare(const Declared& declared);
  void ReadVariable(Declared declared, Statement::List* list);
  const Expression* ReadInitializer(const Type* type);
  // `first` is a value that has been read, and is not yet placed.
  const Expression* ReadItem(const Type* type, const Expression* first);
  const Expression* ReadItems(const Type* type, bool has_braces, const Expression* first);
  size_t ReadDesignator(const Type* type);
  const Expression* ReadCharacters(const Type* type);

  // parse_expressions.cc. Those that read return an object as it is, and Value makes it a value.
  const Expression* ReadExpression();
  const Expression* ReadAssignment();
  const Expression* ReadConditional();
  const Expression* ReadBinary(int min_precedence);
  const Expression* ReadUnary();
  const Expression* ReadCast();
  const Expression* ReadSizeOf();
  const Expression* ReadPostfix(const Expression* operand);
  const Expression* ReadPrimary();
  const Expression* ReadName();
  const Expression* ReadNumber();
  const Expression* ReadCall(absl::string_view name, const Function* function);
  Int128 ReadConstant(absl::string_view what);

  // typing.cc
  Expression* New(Expression::Kind kind, const Type* type, absl::string_view text = "",
                  Operands operands = {});
  const Expression* Invalid(absl::string_view cause);
  const Expression* Integer(Int128 value, const Type* type);
  const Expression* Value(const Expression* operand);
  const Expression* Number(const Expression* operand);
  const Expression* Truth(const Expression* operand);
  const Expression* Converted(const Expression* operand, const Type* type);
  const Expression* Cast(const Expression* operand, const Type* type);
  const Expression* Element(const Expression* array, const Expression* index);
  const Expression* Member(const Expression* record, absl::string_view name);
  const Expression* Address(const Expression* object, const Type* element);
  const Expression* Unary(absl::string_view op, const Expression* operand);
  const Expression* Binary(absl::string_view op, const Expression* a, const Expression* b);
  const Expression* OnPointers(absl::string_view op, const Expression* a, const Expression* b);
  const Expression* Assign(absl::string_view op, const Expression* object, const Expression* value);
  const Expression* Choice(const Expression* condition, const Expression* a, const Expression* b);
  const Expression* ForeignCall(absl::string_view name, int line, Operands arguments);

  const std::vector<Token> tokens_;
  Tree& tree_;
  Token end_;
  size_t next_ = 0;
  absl::Status status_;
  int nesting_ = 0;
  std::vector<Scope> scopes_;
  Function* function_ = nullptr;
  const Statement::List* cases_ = nullptr;  // The body of the innermost switch.
  bool is_directive_ = false;               // All integers have 64 bits.
};

}  // namespace hetd::jit
