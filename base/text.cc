#include "base/text.h"

#include <cwchar>
#include <locale>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace hetd {
namespace {

bool IsControl(char32_t code) {
  const bool breaks_or_reorders =
      (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || breaks_or_reorders;
}

// Moves the first character of `text` to `out`.
void MovePrintable(absl::string_view& text, std::string& out) {
  const Character first = Character::Of(text);
  const absl::string_view bytes = text.substr(0, first.bytes);
  out += first.is_valid && !IsControl(first.code) ? std::string(bytes) : absl::CHexEscape(bytes);
  text.remove_prefix(first.bytes);
}

}  // namespace

Character Character::Of(absl::string_view text) {
  using Utf8 = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  static const Utf8& utf8 = std::use_facet<Utf8>(std::locale::classic());
  const auto* const first = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* next = first;
  std::mbstate_t state = {};
  char32_t code = 0, *written = &code;
  utf8.in(state, first, first + text.size(), next, &code, &code + 1, written);
  // GCC 12's library lets surrogates through.
  if (written == &code || (code >= 0xD800 && code <= 0xDFFF))
    return {static_cast<char32_t>(*first)};
  return {code, static_cast<size_t>(next - first), true};
}

std::string Printable(absl::string_view text, absl::string_view kept) {
  std::string out;
  while (!text.empty()) {
    if (absl::StrContains(kept, text.front())) {
      out += text.front();
      text.remove_prefix(1);
    } else {
      MovePrintable(text, out);
    }
  }
  return out;
}

std::string Quoted(absl::string_view text, char quote, size_t max_bytes) {
  std::string out(1, quote);
  const size_t size = text.size();
  while (!text.empty() && size - text.size() + Character::Of(text).bytes <= max_bytes) {
    if (text.front() == quote || text.front() == '\\') out += '\\';
    MovePrintable(text, out);
  }
  if (!text.empty()) out += "...";
  return out + quote;
}

}  // namespace hetd
