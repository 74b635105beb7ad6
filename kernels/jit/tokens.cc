#include "kernels/jit/tokens.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace hetd::jit {
namespace {

bool IsInWord(char c) { return absl::ascii_isalnum(c) || c == '_'; }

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

size_t TokenLength(absl::string_view text) {
  if (text.front() == '"' || text.front() == '\'') return UpTo(text, text.front());
  return std::max<size_t>(std::ranges::find_if_not(text, IsInWord) - text.begin(), 1);
}

int CountLineBreaks(absl::string_view text) {
  int count = 0;
  for (size_t at = 0; at < text.size(); ++at) count += LineBreak(text.substr(at)) == 1 ? 1 : 0;
  return count;
}

// Follows the conditionals inside an `#if 0`. `depth` is 0 outside one.
void FollowHidden(const std::vector<Token>& directive, int& depth) {
  const absl::string_view word = directive[0].text;
  if (depth == 0) {
    if (word == "if" && directive.size() == 2 && directive[1].text == "0") depth = 1;
  } else if (absl::StartsWith(word, "if")) {
    ++depth;
  } else if (word == "endif" || (depth == 1 && absl::StartsWith(word, "el"))) {
    --depth;
  }
}

}  // namespace

bool Token::IsWord() const { return IsInWord(text.front()) && !absl::ascii_isdigit(text.front()); }

Tokens Tokenize(absl::string_view source) {
  Tokens tokens;
  std::vector<Token> current;  // The tokens of one line, with those that it is continued on.
  int hidden = 0;
  const auto end_line = [&] {
    std::vector<Token> ended = std::exchange(current, {});
    if (ended.empty()) return;
    if (ended.front().text != "#") {
      if (hidden == 0) tokens.code.insert(tokens.code.end(), ended.begin(), ended.end());
    } else if (ended.size() > 1) {
      ended.erase(ended.begin());
      FollowHidden(ended, hidden);
      if (hidden == 0) tokens.directives.push_back(std::move(ended));
    }
  };
  for (int line = 1; !source.empty();) {
    if (LineBreak(source) > 0) end_line();
    const size_t gap = Gap(source);
    const absl::string_view piece = source.substr(0, gap > 0 ? gap : TokenLength(source));
    if (gap == 0) current.push_back({piece, line});
    line += CountLineBreaks(piece);
    source.remove_prefix(piece.size());
  }
  end_line();
  return tokens;
}

}  // namespace hetd::jit
