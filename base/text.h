// Users' text on its way into messages, logs and XML. UTF-8 stays as it is, and only what would
// act on a terminal, or is not UTF-8, is escaped.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace hetd {

// The character at the start of some text, which must not be empty.
struct Character {
  static Character Of(absl::string_view text);

  char32_t code = 0;
  size_t bytes = 1;
  bool is_valid = false;  // Otherwise it is one byte that is not part of a UTF-8 sequence.
};

// Escapes control characters, as "\n" or "\x1b", and bytes that are not UTF-8. Those that reorder
// text or break its lines count as control characters. The ones in `kept` stay.
std::string Printable(absl::string_view text, absl::string_view kept = "");

// Printable, between two of `quote`. That and the backslash are escaped too. Text of more than
// `max_bytes` is cut between characters, and ends in "...".
std::string Quoted(absl::string_view text, char quote, size_t max_bytes = absl::string_view::npos);

}  // namespace hetd
