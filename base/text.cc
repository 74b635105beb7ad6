#include "base/text.h"

#include <bit>
#include <cstdint>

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
  const auto lead = static_cast<uint8_t>(text.front());
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return {lead, 1, true};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {lead};
  char32_t code = lead & (0x7FU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xC0) != 0x80) return {lead};
    code = code << 6 | (next & 0x3F);
  }
  constexpr char32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kLeastOfLength[bytes] || code > 0x10FFFF || is_surrogate) return {lead};
  return {code, bytes, true};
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

std::string Quoted(absl::string_view text, char quote, size_t most_bytes) {
  std::string out(1, quote);
  const size_t size = text.size();
  while (!text.empty() && size - text.size() + Character::Of(text).bytes <= most_bytes) {
    if (text.front() == quote || text.front() == '\\') out += '\\';
    MovePrintable(text, out);
  }
  if (!text.empty()) out += "...";
  return out + quote;
}

}  // namespace hetd
