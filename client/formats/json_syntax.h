// A check of JSON text that says where it goes wrong.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace hetd::formats {

// Refuses what is not JSON, with its line and column, which Protobuf's parser does not give. Also
// refuses a key that an object has twice, which that parser would merge or drop in silence.
absl::Status CheckJsonSyntax(absl::string_view text);

}  // namespace hetd::formats
