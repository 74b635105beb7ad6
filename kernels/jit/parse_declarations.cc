// C's declarations: types, variables with their initial values, and functions.
#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "kernels/jit/parser.h"

namespace hetd::jit {
namespace {

using scheduler::Access;
using Words = std::vector<absl::string_view>;

constexpr int64_t kMaxObjectBytes = int64_t{1} << 30;
// A designator makes a place for each element before its own.
constexpr int64_t kMaxDesignated = 1 << 16;

constexpr absl::string_view kBasicWords[] = {"void",   "bool",   "char",    "short",
                                             "int",    "long",   "INDEX",   "float",
                                             "double", "signed", "unsigned"};
constexpr absl::string_view kOtherWords[] = {
    "const",  "volatile", "static", "typedef", "CONSTANT", "KERNEL",    "FUNCTION",
    "struct", "union",    "enum",   "hetd_in", "hetd_out", "hetd_inout"};

template <typename List>
bool Has(const List& words, absl::string_view word) {
  return std::ranges::find(words, word) != std::end(words);
}

// Null for `long double`, which no device has.
const Type* BasicType(const Words& words) {
  if (Has(words, "void")) return VoidType();
  if (Has(words, "bool")) return BoolType();
  if (Has(words, "float")) return FloatType();
  if (Has(words, "double")) return Has(words, "long") ? nullptr : DoubleType();
  const bool is_long = Has(words, "long") || Has(words, "INDEX");
  const int bits = Has(words, "char") ? 8 : Has(words, "short") ? 16 : is_long ? 64 : 32;
  return IntegerType(bits, !Has(words, "unsigned"));
}

// How many items a list for it may have. An array whose length is not known takes any number.
size_t Capacity(const Type* type) {
  if (type->is_record()) return type->members.size();
  return type->length > 0 ? type->length : SIZE_MAX;
}

}  // namespace

bool Parser::StartsType(size_t ahead) const {
  const absl::string_view word = Peek(ahead).text;
  if (!Peek(ahead).IsWord()) return false;
  if (Has(kBasicWords, word) || Has(kOtherWords, word)) return true;
  const Symbol* symbol = Find(word);
  return symbol != nullptr && symbol->alias;
}

// Without a list, it stands outside any function.
void Parser::ReadDeclaration(Statement::List* list) {
  const Declared common = ReadSpecifiers();
  if (Accept(";")) return;
  do {
    Declared declared = ReadDeclarator(common);
    if (declared.name.empty()) FailExpecting("a name");
    if (Peek().text == "(" && !declared.is_typedef) {
      if (ReadFunction(declared)) return;
    } else if (declared.is_kernel) {
      FailExpecting("a kernel's parameters");
    } else if (declared.is_typedef) {
      scopes_.back().names[declared.name] = {.alias = declared};
    } else {
      ReadVariable(declared, list);
    }
  } while (Accept(","));
  Expect(";");
}

Parser::Declared Parser::ReadSpecifiers() {
  const Nesting nesting(*this);
  Declared declared;
  Words words;
  while (StartsType()) {
    if (ReadQualifier(declared)) continue;
    if (Has(kBasicWords, Peek().text)) {
      declared.is_index |= Peek().text == "INDEX";
      words.push_back(Take().text);
    } else if (declared.type != nullptr || !words.empty()) {
      break;  // The name that is declared hides a type's.
    } else if (Peek().text == "struct" || Peek().text == "union") {
      declared.type = ReadRecord(Take().text == "union");
    } else if (Accept("enum")) {
      ReadEnumeration();
      declared.type = IntType();
    } else {
      const Declared& alias = *Find(Take().text)->alias;
      declared.type = alias.type;
      declared.qualifiers.is_const |= alias.qualifiers.is_const;
      declared.qualifiers.is_volatile |= alias.qualifiers.is_volatile;
      declared.is_index = alias.is_index;
      if (alias.access) declared.access = alias.access;
    }
  }
  if (!words.empty()) declared.type = BasicType(words);
  if (declared.type != nullptr) return declared;

  if (!words.empty()) {
    Fail("'long double' is not a type of the dialect");
  } else if (!Peek().IsWord()) {
    FailExpecting("a type");
  } else {
    FailAt(Peek().line,
           Excerpt(Peek().text) + (Peek(1).text == "(" ? " needs a result type, or void"
                                                       : " is not a type of the dialect"));
  }
  declared.type = IntType();
  return declared;
}

bool Parser::ReadQualifier(Declared& declared) {
  const absl::string_view word = Peek().text;
  if (word == "const") {
    declared.qualifiers.is_const = true;
  } else if (word == "volatile") {
    declared.qualifiers.is_volatile = true;
  } else if (word == "static" || word == "FUNCTION") {
    declared.is_static = true;
  } else if (word == "typedef") {
    declared.is_typedef = true;
  } else if (word == "KERNEL") {
    declared.is_kernel = true;
  } else if (word == "CONSTANT") {
    declared.qualifiers = {.is_const = true, .space = Space::kConstant};
  } else if (word == "hetd_in" || word == "hetd_out" || word == "hetd_inout") {
    declared.qualifiers.space = Space::kGlobal;
    declared.access = word == "hetd_in"    ? Access::kRead
                      : word == "hetd_out" ? Access::kWrite
                                           : Access::kReadWrite;
  } else {
    return false;
  }
  Take();
  return true;
}

const Type* Parser::ReadRecord(bool is_union) {
  const absl::string_view tag = Peek().IsWord() ? Take().text : "";
  const bool has_body = Accept("{");
  Type* record = nullptr;
  for (const Scope& scope : std::views::reverse(scopes_)) {
    if (scope.tags.contains(tag)) record = scope.tags.at(tag);
    if (record != nullptr || has_body) break;
  }
  if (record == nullptr) record = tree_.types.NewRecord(tag, is_union);
  if (!tag.empty()) {
    scopes_.back().tags[tag] = record;
    // As in C++, the tag alone names it too.
    if (Find(tag) == nullptr) scopes_.back().names[tag] = {.alias = Declared{record}};
  }
  if (!has_body) return record;

  std::vector<Type::Member> members;
  while (ContinuesUntil("}")) {
    const Declared common = ReadSpecifiers();
    const bool is_untagged = common.type->is_record() && common.type->name.empty();
    if (is_untagged && tokens_[next_ - 1].text == "}" && Accept(";")) {
      const absl::string_view number = tree_.strings.emplace_back(absl::StrCat(members.size()));
      members.push_back({number, common.type, common.qualifiers, true});
      continue;
    }
    do {
      const Declared member = ReadDeclarator(common);
      if (member.name.empty()) FailExpecting("a member's name");
      if (member.type->bytes == 0) Fail(Excerpt(member.name) + " has no size");
      members.push_back({member.name, member.type, member.qualifiers});
    } while (Accept(","));
    Expect(";");
  }
  if (!record->members.empty()) Fail(Excerpt(tag) + " is defined twice");
  if (!status_.ok()) return IntType();
  record->members = std::move(members);
  TypeTable::LayOut(*record);
  return Checked(record);
}

void Parser::ReadEnumeration() {
  if (Peek().IsWord()) {
    const absl::string_view tag = Take().text;
    if (Find(tag) == nullptr) scopes_.back().names[tag] = {.alias = Declared{IntType()}};
  }
  if (!Accept("{")) return;
  for (Int128 value = 0; ContinuesUntil("}"); ++value) {
    const absl::string_view name = TakeName();
    if (Accept("=")) value = ReadConstant("an enumerator");
    const Type* type = Wrap(value, IntType()) == value ? IntType() : LongType();
    scopes_.back().names[name] = {.enumerator = Integer(value, type)};
    if (Peek().text != "}") Expect(",");
  }
}

Parser::Declared Parser::ReadDeclarator(Declared declared) {
  const Nesting nesting(*this);
  while (Accept("*")) {
    declared.type = Checked(tree_.types.PointerTo(declared.type, declared.qualifiers));
    declared.qualifiers = {};
    while (ReadQualifier(declared)) {
    }
  }
  if (Peek().text == "&") FailAt(Peek().line, "the dialect has no references; use a pointer");
  if (Peek().text != "(" || Peek(1).text != "*") {
    size_t brackets = 0;
    while (Peek(brackets).text == "(") ++brackets;
    if (Peek(brackets).IsWord() && (brackets == 0 || !StartsType(brackets))) {
      next_ += brackets;
      declared.name = Take().text;
      for (; brackets > 0; --brackets) Expect(")");
    }
    declared.type = ReadDimensions(declared.type);
    return declared;
  }
  // In `(*rows)[3]`, what follows the brackets applies first.
  const size_t inside = ++next_;
  for (int depth = 1; depth > 0 && !AtEnd(); ++next_) {
    depth += Peek().text == "(" ? 1 : Peek().text == ")" ? -1 : 0;
  }
  if (Peek().text == "(") Fail("the dialect has no pointers to functions");
  declared.type = ReadDimensions(declared.type);
  if (AtEnd()) return declared;
  const size_t after = std::exchange(next_, inside);
  declared = ReadDeclarator(declared);
  Expect(")");
  if (status_.ok()) next_ = after;
  return declared;
}

const Type* Parser::ReadDimensions(const Type* element) {
  if (!Accept("[")) return element;
  const Nesting nesting(*this);
  const bool is_given = Peek().text != "]";
  const Int128 length = is_given ? ReadConstant("an array's length") : 0;
  Expect("]");
  element = ReadDimensions(element);
  if (element->bytes == 0) Fail("an array's elements need a size");
  if (is_given && (length < 1 || length * element->bytes > kMaxObjectBytes)) {
    Fail("an array must have an element, and may take at most 1 GiB");
  }
  if (!status_.ok()) return IntType();
  return Checked(tree_.types.ArrayOf(element, static_cast<int64_t>(length)));
}

const Type* Parser::ReadTypeName() {
  const Type* type = ReadDeclarator(ReadSpecifiers()).type;
  Expect(")");
  return type;
}

const Type* Parser::Checked(const Type* type) {
  if (type->depth > kMaxBrackets) {
    Fail(absl::StrCat("types nest more than ", kMaxBrackets, " deep"));
  }
  if (type->bytes > kMaxObjectBytes) Fail("a type may take at most 1 GiB");
  return status_.ok() ? type : IntType();
}

bool Parser::ReadFunction(const Declared& declared) {
  Function read{declared.name, LastLine(), declared.is_kernel};
  read.result = declared.type;
  Function* const outer = std::exchange(function_, &read);
  scopes_.emplace_back();
  Expect("(");
  if (Peek().text == "void" && Peek(1).text == ")") Take();
  while (ContinuesUntil(")")) {
    if (!read.parameters.empty()) Expect(",");
    Declared parameter = ReadDeclarator(ReadSpecifiers());
    if (parameter.type->is_array()) {
      parameter.type = tree_.types.PointerTo(parameter.type->element, parameter.qualifiers);
      parameter.qualifiers = {};
    }
    read.parameters.push_back(&Declare(parameter));
  }
  read.is_defined = outer == nullptr && Peek().text == "{";

  Symbol& symbol = scopes_.front().names[declared.name];
  const bool was_defined = symbol.function != nullptr && symbol.function->is_defined;
  if (symbol.function == nullptr) symbol = {.function = &tree_.functions.emplace_back(read)};
  function_ = symbol.function;
  if (read.is_defined && was_defined) {
    FailAt(read.line, absl::StrCat("there is another ", read.is_kernel ? "kernel" : "function",
                                   " named ", read.name));
  } else if (function_->result != read.result ||
             !std::ranges::equal(function_->parameters, read.parameters, {}, &Variable::type,
                                 &Variable::type)) {
    FailAt(read.line, Excerpt(read.name) + " was declared with other types");
  }
  if (read.is_defined) {
    *function_ = read;
    ReadBlock(function_->body);
  }
  scopes_.pop_back();
  function_ = outer;
  return read.is_defined;
}

Variable& Parser::Declare(const Declared& declared) {
  Variable& variable = tree_.variables.emplace_back(
      Variable{.name = declared.name,
               .line = LastLine(),
               .type = declared.type,
               .qualifiers = declared.qualifiers,
               .slot = function_ != nullptr ? function_->slots++ : -1,
               .is_index = declared.is_index && declared.type == LongType(),
               .access = declared.access});
  variable.qualifiers.space = function_ != nullptr ? Space::kPrivate : Space::kConstant;
  Symbol& symbol = scopes_.back().names[declared.name];
  if (!declared.name.empty() && (symbol.variable != nullptr || symbol.function != nullptr)) {
    Fail(Excerpt(declared.name) + " is declared twice");
  }
  symbol = {.variable = &variable};
  return variable;
}

void Parser::ReadVariable(Declared declared, Statement::List* list) {
  if ((list == nullptr || declared.is_static) && !declared.qualifiers.is_const) {
    Fail(Excerpt(declared.name) +
         " would be shared by all iterations; make it CONSTANT, or pass it as an array");
  }
  Variable& variable = Declare(declared);
  if (list != nullptr && (declared.is_static || declared.qualifiers.space == Space::kConstant) &&
      !variable.type->is_number()) {
    variable.slot = -1;  // A table is not filled again by each iteration.
    variable.qualifiers.space = Space::kConstant;
  } else if (list != nullptr) {
    Statement& statement = NewStatement(Statement::Kind::kDeclaration, *list);
    statement.variable = &variable;
    statement.line = variable.line;
  }
  if (Accept("=")) {
    variable.initial = ReadInitializer(variable.type);
    if (variable.type->is_array()) variable.type = variable.initial->type;
  }
  if (variable.type->bytes == 0) Fail(Excerpt(variable.name) + " has no size");
}

const Expression* Parser::ReadInitializer(const Type* type) {
  const Nesting nesting(*this);
  if (type->is_array() && absl::StartsWith(Peek().text, "\"")) return ReadCharacters(type);
  if (!Accept("{")) return Converted(ReadAssignment(), type);
  const Expression* value =
      type->is_aggregate() ? ReadItems(type, true, nullptr) : ReadInitializer(type);
  Accept(",");
  Expect("}");
  return value;
}

const Expression* Parser::ReadItem(const Type* type, const Expression* first) {
  if (first == nullptr) {
    const bool is_text = absl::StartsWith(Peek().text, "\"");
    if (!type->is_aggregate() || Peek().text == "{" || is_text) return ReadInitializer(type);
    first = ReadAssignment();
  }
  if (!type->is_aggregate() || first->type == type) return Converted(first, type);
  return ReadItems(type, false, first);
}

// Without braces of its own, an inner list takes as many items as it has room for. One that
// has no `first` either is of an anonymous member, and takes the designators that name its members.
const Expression* Parser::ReadItems(const Type* type, bool has_braces, const Expression* first) {
  const bool takes_designators = first == nullptr;
  Operands items;
  for (size_t at = 0; !AtEnd() && (first != nullptr || Peek().text != "}");) {
    if (takes_designators && (Peek().text == "." || Peek().text == "[")) at = ReadDesignator(type);
    if (at >= Capacity(type)) return Invalid("there are too many initial values");
    items.resize(std::max(items.size(), at + 1));
    const Type* item = type->is_array() ? type->element : type->members[at].type;
    if (type->is_record() && type->members[at].is_anonymous && !first && Peek().text == ".") {
      if (items[at] != nullptr) return Invalid("an anonymous member's values must stand together");
      items[at++] = ReadItems(item, false, nullptr);
    } else {
      items[at++] = ReadItem(item, std::exchange(first, nullptr));
    }
    const absl::string_view after = Peek(1).text;
    const bool is_over = after == "." ? !takes_designators || !type->FindMember(Peek(2).text)
                                      : at == Capacity(type) || after == "[";
    if (type->is_union || after == "}" || (!has_braces && is_over) || !Accept(",")) break;
  }
  if (type->is_array() && type->length == 0) {
    type = Checked(tree_.types.ArrayOf(type->element, std::ssize(items)));
  }
  return New(Expression::Kind::kList, type, "", std::move(items));
}

size_t Parser::ReadDesignator(const Type* type) {
  size_t at = 0;
  if (type->is_record()) {
    const Type::Member* const member = type->FindMember(Peek(1).text);
    if (member != nullptr) at = member - type->members.data();
    // An anonymous member's own list reads it.
    if (member != nullptr && member->is_anonymous && Peek().text == ".") return at;
    Expect(".");
    const absl::string_view name = TakeName();
    if (member == nullptr) Fail("there is no member " + Excerpt(name));
  } else {
    Expect("[");
    const Int128 index = ReadConstant("a designator");
    if (index < 0 || index >= kMaxDesignated) Fail("a designator must be from 0 to 65535");
    if (status_.ok()) at = static_cast<size_t>(index);
    Expect("]");
  }
  Expect("=");
  return at;
}

const Expression* Parser::ReadCharacters(const Type* type) {
  std::string text;
  while (absl::StartsWith(Peek().text, "\"")) {
    const absl::string_view quoted = Take().text;
    std::string part;
    if (!absl::CUnescape(quoted.substr(1, quoted.size() - 2), &part)) Fail("a string is invalid");
    text += part;
  }
  if (type->element->bits != 8) return Invalid("a string can only fill an array of char");
  Operands items(text.size());
  std::ranges::transform(text, items.begin(),
                         [&](char c) { return Integer(Wrap(c, type->element), IntType()); });
  if (type->length == 0) type = tree_.types.ArrayOf(type->element, std::ssize(text) + 1);
  return New(Expression::Kind::kList, type, "", std::move(items));
}

}  // namespace hetd::jit
