// Enough of C's lexical rules to find the declarations in a kernel's source.
#pragma once

#include <vector>

#include "absl/strings/string_view.h"

namespace hetd::jit {

struct Token {
  bool IsWord() const;

  absl::string_view text;  // A word, a number, a literal or one other character, in the source.
  int line = 0;
};

struct Tokens {
  std::vector<Token> code;
  std::vector<std::vector<Token>> directives;  // Each without its '#', and never empty.
};

// Leaves out comments and what `#if 0` hides. It takes any bytes: mistakes are for the compiler.
Tokens Tokenize(absl::string_view source);

}  // namespace hetd::jit
