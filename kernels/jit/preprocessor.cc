#include "kernels/jit/preprocessor.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "base/status_macros.h"
#include "kernels/jit/parser.h"

namespace hetd::jit {
namespace {

constexpr char kPredefined[] =
#include "predefined.inl.inc"
    ;

// What macros may read and write in all. A few lines could otherwise double a text without end.
constexpr int64_t kMaxExpandedBytes = 8 << 20;

struct Item : Token {
  bool is_final = false;    // A macro's name that was met inside that macro.
  bool ends_macro = false;  // No token: the end of the expansion of the macro that it names.
};
using Items = std::vector<Item>;
using Line = absl::Span<const Token>;

struct Macro {
  bool is_function = false;
  bool is_variadic = false;
  bool is_active = false;
  absl::flat_hash_map<absl::string_view, size_t> parameters;
  Line body;
};

template <typename... Parts>
absl::Status Refuse(const Token& at, const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(at.line, ": ", parts...));
}

std::string Spell(const Items& items) {
  std::string text;
  for (const Item& item : items) {
    absl::StrAppend(&text, item.follows_gap && !text.empty() ? " " : "", item.text);
  }
  return text;
}

Items ItemsOf(Line line) {
  Items items;
  items.reserve(line.size());
  for (const Token& token : line) items.push_back({token});
  return items;
}

// These change no result.
constexpr absl::string_view kHintAttributes[] = {
    "always_inline", "cold",    "const",    "deprecated",        "fallthrough",
    "flatten",       "hot",     "leaf",     "maybe_unused",      "noclone",
    "noinline",      "nonnull", "noreturn", "nothrow",           "opencl_unroll_hint",
    "pure",          "unused",  "used",     "warn_unused_result"};
// These change how a struct is laid out. Other pragmas are hints.
constexpr absl::string_view kLayoutPragmas[] = {"pack", "ms_struct", "scalar_storage_order"};

absl::Status CheckPragma(const Token& at, absl::string_view name) {
  if (std::ranges::count(kLayoutPragmas, name) == 0) return absl::OkStatus();
  return Refuse(at, "the dialect has no #pragma ", name, "; a struct has C's usual layout");
}

// `word` is `_Pragma` or `__attribute__`, and `inside` is what its brackets hold.
absl::Status CheckHint(const Token& word, Line inside) {
  int depth = 0;
  for (const Token& token : inside) {
    depth += token.text == "(" ? 1 : token.text == ")" ? -1 : 0;
    if (word.text == "_Pragma") {
      const std::vector<Token> words = Tokenize(absl::StripPrefix(token.text, "\""));
      if (!words.empty()) HETD_RETURN_IF_ERROR(CheckPragma(word, words[0].text));
    } else if (depth <= 1 && token.IsWord()) {
      const absl::string_view name = absl::StripSuffix(absl::StripPrefix(token.text, "__"), "__");
      if (std::ranges::count(kHintAttributes, name) == 0) {
        return Refuse(token, "the dialect has no attribute ", Excerpt(name));
      }
    }
  }
  return absl::OkStatus();
}

// Leaves out the attributes and pragmas that are hints, and refuses the others.
absl::StatusOr<std::vector<Token>> WithoutHints(Line tokens) {
  std::vector<Token> kept;
  kept.reserve(tokens.size());
  for (size_t at = 0; at < tokens.size(); ++at) {
    const Token& word = tokens[at];
    if (word.text == "alignas" || word.text == "_Alignas") {
      return Refuse(word, "the dialect has no ", Excerpt(word.text));
    }
    if (word.text != "__attribute__" && word.text != "_Pragma") {
      kept.push_back(word);
      continue;
    }
    const size_t open = at + 1;
    int depth = 0;
    do {
      if (++at == tokens.size() || tokens[open].text != "(") {
        return Refuse(word, Excerpt(word.text), " needs '(' and a closing ')'");
      }
      depth += tokens[at].text == "(" ? 1 : tokens[at].text == ")" ? -1 : 0;
    } while (depth > 0);
    HETD_RETURN_IF_ERROR(CheckHint(word, tokens.subspan(open + 1, at - open - 1)));
  }
  return kept;
}

class Preprocessor {
 public:
  explicit Preprocessor(std::deque<std::string>& strings) : strings_(strings) {}

  // The macros that it defines point into `tokens`.
  absl::Status Read(Line tokens) {
    line_offset_ = 0;
    while (!tokens.empty()) {
      const bool is_directive = tokens[0].starts_line && tokens[0].text == "#";
      const auto* end = std::find_if(tokens.begin() + 1, tokens.end(), [&](const Token& token) {
        return token.starts_line && (is_directive || token.text == "#");
      });
      const Line part = tokens.first(end - tokens.begin());
      tokens.remove_prefix(part.size());
      if (is_directive && part.size() > 1) HETD_RETURN_IF_ERROR(Obey(part[1], part.subspan(2)));
      if (is_directive || IsHidden()) continue;
      HETD_ASSIGN_OR_RETURN(const Items items, Expand(ItemsOf(part), 0));
      for (const Item& item : items) output_.emplace_back(item).line += line_offset_;
    }
    return groups_.empty() ? absl::OkStatus() : Refuse(groups_.back().start, "#if has no #endif");
  }

  std::vector<Token> TakeOutput() { return std::move(output_); }

 private:
  // From an #if to its #endif.
  struct Group {
    Token start;
    bool is_shown = false;
    bool is_done = false;  // No later branch is taken.
  };

  bool IsHidden() const { return !groups_.empty() && !groups_.back().is_shown; }

  absl::Status Obey(const Token& word, Line rest) {
    const absl::string_view name = word.text;
    if (name == "if" || name == "ifdef" || name == "ifndef") {
      groups_.push_back({.start = word, .is_done = IsHidden()});
      return Branch(word, rest);
    }
    if (name == "elif" || name == "else" || name == "endif") {
      if (groups_.empty()) return Refuse(word, "#", name, " has no #if");
      if (name != "endif") return Branch(word, rest);
      groups_.pop_back();
      return absl::OkStatus();
    }
    if (IsHidden() || name == "warning") return absl::OkStatus();
    if (name == "include") {
      return Refuse(word, "kernels cannot include files, and have C's maths without");
    }
    if (name == "error") return Refuse(word, "#error ", Excerpt(Spell(ItemsOf(rest))));
    if (name == "pragma") return Pragma(rest);
    if (name == "define" && !rest.empty() && rest[0].IsWord()) return Define(rest);
    if (name == "undef" && !rest.empty()) {
      macros_.erase(rest[0].text);
    } else if (int line = 0; name == "line" && !rest.empty() &&
                             absl::SimpleAtoi(rest[0].text, &line) && line > 0 && line < 1 << 30) {
      line_offset_ = line - word.line - 1;
    } else {
      return Refuse(word, "cannot read the directive ", Excerpt(name));
    }
    return absl::OkStatus();
  }

  absl::Status Pragma(Line words) {
    if (words.empty()) return absl::OkStatus();
    if (words[0].text != "unroll") return CheckPragma(words[0], words[0].text);
    HETD_ASSIGN_OR_RETURN(const Items count, Expand(ItemsOf(words.subspan(1)), 0));
    const absl::StatusOr<int64_t> value = Parser::Evaluate({count.begin(), count.end()});
    const std::string suffix = value.value_or(0) > 0 ? absl::StrCat(" ", *value) : "";
    output_.push_back({strings_.emplace_back(absl::StrCat(kUnrollPragma, suffix)), words[0].line});
    return absl::OkStatus();
  }

  absl::Status Branch(const Token& word, Line condition) {
    Group& group = groups_.back();
    group.is_shown = false;
    if (group.is_done) return absl::OkStatus();
    HETD_ASSIGN_OR_RETURN(group.is_shown, Holds(word, condition));
    group.is_done = group.is_shown;
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Holds(const Token& word, Line condition) {
    if (word.text == "else") return true;
    if (condition.empty()) return Refuse(word, "#", word.text, " needs a condition");
    if (word.text == "ifdef") return macros_.contains(condition[0].text);
    if (word.text == "ifndef") return !macros_.contains(condition[0].text);

    Items items = ItemsOf(condition);
    for (size_t i = 0; i + 1 < items.size(); ++i) {
      if (items[i].text != "defined") continue;
      Item& name = items[items[i + 1].text == "(" && i + 2 < items.size() ? i + 2 : i + 1];
      name.text = macros_.contains(name.text) ? "1" : "0";
      items[i].text = "+";
    }
    HETD_ASSIGN_OR_RETURN(items, Expand(std::move(items), 0));
    if (items.empty()) return Refuse(word, "#", word.text, " needs a condition");
    for (Item& item : items) {
      if (item.IsWord()) item.text = item.text == "true" ? "1" : "0";
    }
    HETD_ASSIGN_OR_RETURN(const int64_t value, Parser::Evaluate({items.begin(), items.end()}));
    return value != 0;
  }

  absl::Status Define(Line line) {
    Macro macro{.is_function = line.size() > 1 && line[1].text == "(" && !line[1].follows_gap};
    size_t at = 1;
    if (macro.is_function) {
      for (++at; at < line.size() && line[at].text != ")"; ++at) {
        if (line[at].text == ",") continue;
        macro.is_variadic = line[at].text == "...";
        if (macro.is_variadic && line[at - 1].IsWord()) continue;
        macro.parameters.emplace(macro.is_variadic ? "__VA_ARGS__" : line[at].text,
                                 macro.parameters.size());
      }
      if (at++ == line.size()) return Refuse(line[0], "a macro's parameters need a closing ')'");
    }
    macro.body = line.subspan(at);
    macros_.insert_or_assign(line[0].text, std::move(macro));
    return absl::OkStatus();
  }

  absl::StatusOr<Items> Expand(Items pending, int depth) {
    std::ranges::reverse(pending);
    Items done;
    while (PassEnds(pending)) {
      Item item = pending.back();
      pending.pop_back();
      const auto found = item.is_final ? macros_.end() : macros_.find(item.text);
      Macro* const macro = found == macros_.end() ? nullptr : &found->second;
      item.is_final |= macro != nullptr && macro->is_active;
      if (macro == nullptr || item.is_final ||
          (macro->is_function && (!PassEnds(pending) || pending.back().text != "("))) {
        done.push_back(item);
        continue;
      }
      if (depth == kMaxBrackets) return Refuse(item, "macros nest more than ", depth, " deep");
      std::vector<Items> arguments;
      if (macro->is_function) {
        HETD_ASSIGN_OR_RETURN(arguments, TakeArguments(item, *macro, pending));
      }
      HETD_ASSIGN_OR_RETURN(const Items body, Substitute(item, *macro, arguments, depth));
      macro->is_active = item.ends_macro = true;
      pending.push_back(item);
      pending.insert(pending.end(), body.rbegin(), body.rend());
    }
    return done;
  }

  // Leaves the macros that end here, and says whether a token follows.
  bool PassEnds(Items& pending) {
    for (; !pending.empty() && pending.back().ends_macro; pending.pop_back()) {
      macros_.at(pending.back().text).is_active = false;
    }
    return !pending.empty();
  }

  absl::StatusOr<std::vector<Items>> TakeArguments(const Item& name, const Macro& macro,
                                                   Items& pending) {
    const size_t count = macro.parameters.size();
    std::vector<Items> arguments(1);
    pending.pop_back();
    for (int depth = 0;; pending.pop_back()) {
      if (!PassEnds(pending)) return Refuse(name, Excerpt(name.text), " needs a closing ')'");
      const Item& item = pending.back();
      HETD_RETURN_IF_ERROR(Spend(name, item.text.size()));
      if (item.text == "(") ++depth;
      if (item.text == ")" && --depth < 0) break;
      if (item.text == "," && depth == 0 && !(macro.is_variadic && arguments.size() == count)) {
        arguments.emplace_back();
      } else {
        arguments.back().push_back(item);
      }
    }
    pending.pop_back();
    if (count == 0 && arguments.size() == 1 && arguments[0].empty()) arguments.clear();
    if (macro.is_variadic && arguments.size() + 1 == count) arguments.emplace_back();
    if (arguments.size() == count) return arguments;
    return Refuse(name, Excerpt(name.text), " takes ", count, " arguments, not ", arguments.size());
  }

  absl::StatusOr<Items> Substitute(const Item& name, const Macro& macro,
                                   const std::vector<Items>& arguments, int depth) {
    const Line body = macro.body;
    const auto argument_at = [&](size_t at) -> const Items* {
      if (at >= body.size() || !macro.parameters.contains(body[at].text)) return nullptr;
      return &arguments[macro.parameters.at(body[at].text)];
    };
    Items result;
    bool has_left = false;  // What stands before a ## is not empty.
    for (size_t at = 0; at < body.size(); ++at) {
      if (body[at].text == "##") continue;
      const bool is_pasted = at > 0 && body[at - 1].text == "##";
      Items part = {{body[at]}};
      part[0].line = name.line;
      if (body[at].text == "#" && argument_at(at + 1) != nullptr) {
        const std::string text = absl::CEscape(Spell(*argument_at(++at)));
        part[0].text = strings_.emplace_back(absl::StrCat("\"", text, "\""));
      } else if (const Items* argument = argument_at(at)) {
        part = *argument;
        if (!is_pasted && (at + 1 == body.size() || body[at + 1].text != "##")) {
          HETD_ASSIGN_OR_RETURN(part, Expand(std::move(part), depth + 1));
        }
      }
      const bool joins = is_pasted && has_left && result.back().text != ",";
      if (joins && !part.empty()) {
        part[0] = {
            {strings_.emplace_back(absl::StrCat(result.back().text, part[0].text)), name.line}};
        result.pop_back();
      }
      has_left = joins || !part.empty();
      HETD_RETURN_IF_ERROR(Spend(name, 0));
      for (const Item& item : part) HETD_RETURN_IF_ERROR(Spend(name, item.text.size()));
      result.insert(result.end(), part.begin(), part.end());
    }
    return result;
  }

  absl::Status Spend(const Token& at, size_t bytes) {
    constexpr int64_t kForEachToken = 4;
    spent_ += kForEachToken + static_cast<int64_t>(bytes);
    if (spent_ <= kMaxExpandedBytes) return absl::OkStatus();
    return Refuse(at, "macros expand to more than ", kMaxExpandedBytes >> 20, " MiB");
  }

  std::deque<std::string>& strings_;
  absl::flat_hash_map<absl::string_view, Macro> macros_;
  std::vector<Group> groups_;
  std::vector<Token> output_;
  int line_offset_ = 0;
  int64_t spent_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<Token>> Preprocess(absl::string_view text,
                                              std::deque<std::string>& strings) {
  const std::vector<Token> predefined = Tokenize(kPredefined), own = Tokenize(text);
  Preprocessor preprocessor(strings);
  HETD_RETURN_IF_ERROR(preprocessor.Read(predefined));
  HETD_RETURN_IF_ERROR(preprocessor.Read(own));
  return WithoutHints(preprocessor.TakeOutput());
}

}  // namespace hetd::jit
