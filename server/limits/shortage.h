// The two kinds of ResourceExhausted in the daemon. A shortage passes when others let go, so a
// stored job waits it out. A job that asks too much would fail even alone on the node.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace hetd::limits {

absl::Status TooMuchError(absl::string_view message);

// Whether it is any other ResourceExhausted, such as Linux's EMFILE or ENOMEM.
bool IsShortage(const absl::Status& status);

}  // namespace hetd::limits
