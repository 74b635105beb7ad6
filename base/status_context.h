// Says where a failure happened.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace hetd {

// The same failure, with "context: " before its message. OK stays OK.
absl::Status WithContext(absl::string_view context, const absl::Status& status);

}  // namespace hetd
