// C's lexical rules, for a kernel's source.
#pragma once

#include <vector>

#include "absl/strings/string_view.h"

namespace hetd::jit {

struct Token {
  bool IsWord() const;
  bool IsNumber() const;

  absl::string_view text;  // A word, a number, a quoted literal or a punctuator.
  int line = 0;
  bool starts_line = false;  // A line that continues another does not count.
  bool follows_gap = false;
};

// Leaves out comments. It takes any bytes: mistakes are for the parser.
std::vector<Token> Tokenize(absl::string_view source);

}  // namespace hetd::jit
