// The parser's tokens and scopes, and C's statements.
#include "kernels/jit/parser.h"

#include <ranges>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "kernels/jit/preprocessor.h"

namespace hetd::jit {

std::string Excerpt(absl::string_view text) {
  constexpr size_t kLongest = 80;
  return Quoted(text, '\'', kLongest);
}

absl::Status Parser::Parse(std::vector<Token> tokens, Tree& tree) {
  Parser parser(std::move(tokens), tree);
  while (!parser.AtEnd()) {
    if (!parser.Accept(";")) parser.ReadDeclaration(nullptr);
  }
  return parser.status_;
}

absl::StatusOr<int64_t> Parser::Evaluate(std::vector<Token> tokens) {
  Tree tree;
  Parser parser(std::move(tokens), tree);
  parser.is_directive_ = true;
  const Int128 value = parser.ReadConstant("the condition");
  if (!parser.AtEnd()) parser.FailExpecting("the end of the line");
  HETD_RETURN_IF_ERROR(parser.status_);
  return static_cast<int64_t>(value);
}

Parser::Parser(std::vector<Token> tokens, Tree& tree)
    : tokens_(std::move(tokens)), tree_(tree), scopes_(1) {
  if (!tokens_.empty()) end_.line = tokens_.back().line;
  int depth = 0;
  for (const Token& token : tokens_) {
    if (token.text == ")" || token.text == "]" || token.text == "}") --depth;
    if ((token.text == "(" || token.text == "[" || token.text == "{") && ++depth > kMaxBrackets) {
      FailAt(token.line, absl::StrCat("brackets nest more than ", kMaxBrackets, " deep"));
      break;
    }
  }
}

void Parser::CheckNesting(int levels) {
  if (levels > kMaxNesting) {
    Fail(absl::StrCat("statements and operators nest more than ", kMaxNesting, " deep"));
  }
}

const Token& Parser::Peek(size_t ahead) const {
  return next_ + ahead < tokens_.size() ? tokens_[next_ + ahead] : end_;
}

Token Parser::Take() { return AtEnd() ? end_ : tokens_[next_++]; }

bool Parser::Accept(absl::string_view text) {
  if (Peek().text != text) return false;
  ++next_;
  return true;
}

void Parser::Expect(absl::string_view text) {
  if (!Accept(text)) FailExpecting(Excerpt(text));
}

bool Parser::ContinuesUntil(absl::string_view closer) {
  if (AtEnd()) FailExpecting(Excerpt(closer));
  return !AtEnd() && !Accept(closer);
}

absl::string_view Parser::TakeName() {
  if (!Peek().IsWord()) FailExpecting("a name");
  return Take().text;
}

// A missing semicolon belongs to the line before the token that shows it.
void Parser::FailExpecting(absl::string_view wanted) {
  FailAt(wanted == "';'" ? LastLine() : Peek().line,
         absl::StrCat("expected ", wanted, " before ", AtEnd() ? "the end" : Excerpt(Peek().text)));
}

void Parser::Fail(absl::string_view cause) { FailAt(LastLine(), cause); }

void Parser::FailAt(int line, absl::string_view cause) {
  if (status_.ok()) status_ = absl::InvalidArgumentError(absl::StrCat(line, ": ", cause));
  next_ = tokens_.size();
}

int Parser::LastLine() const { return next_ > 0 ? tokens_[next_ - 1].line : Peek().line; }

const Parser::Symbol* Parser::Find(absl::string_view name) const {
  for (const Scope& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.names.find(name); found != scope.names.end()) {
      return &found->second;
    }
  }
  return nullptr;
}

Statement& Parser::NewStatement(Statement::Kind kind, Statement::List& list) {
  Statement& statement = tree_.statements.emplace_back(Statement{kind, Peek().line});
  list.push_back(&statement);
  return statement;
}

void Parser::ReadStatement(Statement::List& list) {
  const Nesting nesting(*this);
  while (ReadLabel(list)) {
  }
  const absl::string_view pragma = absl::StartsWith(Peek().text, kUnrollPragma) ? Take().text : "";
  const absl::string_view word = Peek().text;
  if (AtEnd() || word == "}" || Accept(";") || ReadJump(list)) return;
  if (word == "{") {
    ReadBody(NewStatement(Statement::Kind::kBlock, list).body);
  } else if (Accept("if")) {
    Statement& statement = NewStatement(Statement::Kind::kIf, list);
    statement.value = ReadCondition();
    ReadBody(statement.body);
    if (Accept("else")) ReadBody(statement.otherwise);
  } else if (word == "for" || word == "while" || word == "do") {
    ReadLoop(list, pragma);
  } else if (Accept("switch")) {
    ReadSwitch(list);
  } else if (StartsType()) {
    ReadDeclaration(&list);
  } else if (Peek().IsWord() && Peek(1).IsWord() && Find(word) == nullptr && word != "sizeof") {
    FailAt(Peek().line, Excerpt(word) + " is not a type of the dialect");
  } else {
    Statement& statement = NewStatement(Statement::Kind::kExpression, list);
    statement.value = Value(ReadExpression());
    Expect(";");
  }
}

bool Parser::ReadLabel(Statement::List& list) {
  if (Peek().text == "case" || Peek().text == "default") {
    Statement& label = NewStatement(Statement::Kind::kCase, list);
    if (Take().text == "case") label.value = Integer(ReadConstant("a case"), LongType());
    function_->has_jumps |= &list != cases_;
  } else if (Peek().IsWord() && Peek(1).text == ":") {
    Statement& label = NewStatement(Statement::Kind::kLabel, list);
    label.text = Take().text;
  } else {
    return false;
  }
  Expect(":");
  return true;
}

bool Parser::ReadJump(Statement::List& list) {
  if (Accept("break")) {
    NewStatement(Statement::Kind::kBreak, list);
  } else if (Accept("continue")) {
    NewStatement(Statement::Kind::kContinue, list);
  } else if (Accept("goto")) {
    Statement& jump = NewStatement(Statement::Kind::kGoto, list);
    jump.text = TakeName();
    function_->has_jumps = true;
  } else if (Accept("return")) {
    Statement& jump = NewStatement(Statement::Kind::kReturn, list);
    if (Peek().text != ";") jump.value = Converted(ReadExpression(), function_->result);
  } else {
    return false;
  }
  Expect(";");
  return true;
}

void Parser::ReadBlock(Statement::List& list) {
  Expect("{");
  while (!AtEnd() && Peek().text != "}") ReadStatement(list);
  if (Accept("}")) return;
  FailAt(function_->line, Excerpt(function_->name) + " has no closing brace");
}

void Parser::ReadBody(Statement::List& list) {
  scopes_.emplace_back();
  if (Peek().text == "{") {
    ReadBlock(list);
  } else if (Peek().text == "}") {
    FailExpecting("a statement");
  } else {
    ReadStatement(list);
  }
  scopes_.pop_back();
}

// A `for` becomes a block, of its first clause and the loop.
void Parser::ReadLoop(Statement::List& list, absl::string_view pragma) {
  Statement::List* around = &list;
  const absl::string_view word = Take().text;
  scopes_.emplace_back();
  if (word == "for") {
    around = &NewStatement(Statement::Kind::kBlock, list).body;
    Expect("(");
    ReadStatement(*around);
  }
  Statement& loop =
      NewStatement(word == "do" ? Statement::Kind::kDo : Statement::Kind::kFor, *around);
  loop.text = pragma;
  loop.first_assignment = function_->assignments.size();
  if (word == "for") {
    if (Peek().text != ";") loop.value = Truth(ReadExpression());
    Expect(";");
    if (Peek().text != ")") loop.step = Value(ReadExpression());
    Expect(")");
  } else if (word == "while") {
    loop.value = ReadCondition();
  }
  ReadBody(loop.body);
  if (word == "do") {
    Expect("while");
    loop.value = ReadCondition();
    Expect(";");
  }
  loop.end_assignment = function_->assignments.size();
  scopes_.pop_back();
}

void Parser::ReadSwitch(Statement::List& list) {
  Statement& statement = NewStatement(Statement::Kind::kSwitch, list);
  statement.value = ReadCondition();
  statement.first_assignment = function_->assignments.size();
  const Statement::List* const outer = std::exchange(cases_, &statement.body);
  ReadBody(statement.body);
  cases_ = outer;
  statement.end_assignment = function_->assignments.size();
}

const Expression* Parser::ReadCondition() {
  Expect("(");
  const Expression* condition = Truth(ReadExpression());
  Expect(")");
  return condition;
}

}  // namespace hetd::jit
