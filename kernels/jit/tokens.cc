#include "kernels/jit/tokens.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace hetd::jit {
namespace {

// The longer come first.
constexpr absl::string_view kPunctuators[] = {"<<=", ">>=", "...", "->", "++", "--", "<<", ">>",
                                              "<=",  ">=",  "==",  "!=", "&&", "||", "+=", "-=",
                                              "*=",  "/=",  "%=",  "&=", "|=", "^=", "##"};

// Names may have letters in UTF-8.
bool IsInWord(char c) { return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c); }

bool StartsNumber(absl::string_view text) {
  absl::ConsumePrefix(&text, ".");
  return !text.empty() && absl::ascii_isdigit(text.front());
}

// The length of the line break at the front, or 0.
size_t LineBreak(absl::string_view text) {
  if (absl::StartsWith(text, "\r\n")) return 2;
  return absl::StartsWith(text, "\n") || absl::StartsWith(text, "\r") ? 1 : 0;
}

// The length up to the end of the line, or just past `quote`. A backslash hides what follows it.
size_t UpTo(absl::string_view text, char quote) {
  size_t at = 1;
  while (at < text.size() && LineBreak(text.substr(at)) == 0) {
    const char c = text[at++];
    if (c == quote) break;
    if (c == '\\') at += std::max<size_t>(LineBreak(text.substr(at)), 1);
  }
  return std::min(at, text.size());
}

// The length of the blank or the comment at the front, or 0.
size_t Gap(absl::string_view text) {
  if (absl::StartsWith(text, "//")) return UpTo(text, '\n');
  if (absl::StartsWith(text, "/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  if (text.front() == '\\' && LineBreak(text.substr(1)) > 0) return 1 + LineBreak(text.substr(1));
  return absl::ascii_isspace(text.front()) ? std::max<size_t>(LineBreak(text), 1) : 0;
}

size_t NumberLength(absl::string_view text) {
  size_t at = 1;
  for (; at < text.size(); ++at) {
    const bool is_exponents_sign =
        (text[at] == '+' || text[at] == '-') && absl::StrContains("eEpP", text[at - 1]);
    if (!IsInWord(text[at]) && text[at] != '.' && !is_exponents_sign) break;
  }
  return at;
}

size_t TokenLength(absl::string_view text) {
  if (text.front() == '"' || text.front() == '\'') return UpTo(text, text.front());
  if (StartsNumber(text)) return NumberLength(text);
  if (IsInWord(text.front())) return std::ranges::find_if_not(text, IsInWord) - text.begin();
  for (const absl::string_view punctuator : kPunctuators) {
    if (absl::StartsWith(text, punctuator)) return punctuator.size();
  }
  return 1;
}

int CountLineBreaks(absl::string_view text) {
  int count = 0;
  for (size_t at = 0; at < text.size(); ++at) count += LineBreak(text.substr(at)) == 1 ? 1 : 0;
  return count;
}

}  // namespace

bool Token::IsWord() const { return !text.empty() && IsInWord(text.front()) && !IsNumber(); }
bool Token::IsNumber() const { return StartsNumber(text); }

std::vector<Token> Tokenize(absl::string_view source) {
  std::vector<Token> tokens;
  for (Token next{.line = 1, .starts_line = true}; !source.empty();) {
    const size_t gap = Gap(source);
    next.text = source.substr(0, gap > 0 ? gap : TokenLength(source));
    if (gap == 0) tokens.push_back(next);
    next.starts_line = gap > 0 && (next.starts_line || LineBreak(source) > 0);
    next.follows_gap = gap > 0;
    next.line += CountLineBreaks(next.text);
    source.remove_prefix(next.text.size());
  }
  return tokens;
}

}  // namespace hetd::jit
