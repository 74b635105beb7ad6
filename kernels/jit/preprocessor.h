// C's preprocessor, for a kernel's source. No compiler's own macros are defined, so a source means
// the same on every device.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/jit/tokens.h"

namespace hetd::jit {

// `#pragma unroll` reaches the parser as one token that begins so. Other pragmas are dropped.
inline constexpr absl::string_view kUnrollPragma = "#pragma unroll";

// The dialect's own declarations and then `text`, without directives and with macros expanded. The
// tokens point into `text` and `strings`. An error begins with its line and a colon.
absl::StatusOr<std::vector<Token>> Preprocess(absl::string_view text,
                                              std::deque<std::string>& strings);

}  // namespace hetd::jit
