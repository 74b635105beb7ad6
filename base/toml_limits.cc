#include "base/toml_limits.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace hetd {
namespace {

constexpr int kMaxParts = 16;
constexpr int kMaxTables = 100'000;

// The place of the last quote of the string that opens at `at`.
size_t EndOfString(absl::string_view text, size_t at) {
  const char quote = text[at];
  const std::string triple(3, quote);
  const bool is_long = absl::StartsWith(text.substr(at), triple);
  for (at += is_long ? 3 : 1; at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (!is_long && text[at] == quote) {
      return at;
    } else if (absl::StartsWith(text.substr(at), triple)) {
      // Up to two more quotes still belong to the string.
      return std::min({text.find_first_not_of(quote, at), text.size(), at + 5}) - 1;
    }
  }
  return text.size();
}

}  // namespace

absl::Status CheckTomlLimits(absl::string_view text) {
  int dots = 0, tables = 0;  // A number has one dot at most, so more are those of a key.
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'') at = EndOfString(text, at);
    if (c == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (c == '.') ++dots;
    if (c == '=' || c == ']') tables += dots;
    if (c == '[' && (at == 0 || text[at - 1] != '[')) ++tables;
    if (absl::StrContains("\n,=[]{}", c)) dots = 0;
    if (dots < kMaxParts && tables <= kMaxTables) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "line ", 1 + std::ranges::count(text.substr(0, at), '\n'), ": ",
        dots < kMaxParts ? absl::StrCat("a file may have at most ", kMaxTables, " tables and lists")
                         : absl::StrCat("a dotted key may have at most ", kMaxParts, " parts")));
  }
  return absl::OkStatus();
}

}  // namespace hetd
