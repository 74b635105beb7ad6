// Names for contents.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace hetd {

inline constexpr size_t kDigestLength = 64;

// SHA-256, in hexadecimal digits.
std::string Digest(absl::string_view bytes);

}  // namespace hetd
