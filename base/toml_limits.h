// What TOML must keep to before toml++ may see it. That parser recurses for each part of a dotted
// key, and searches a list for each table.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace hetd {

// Refuses a key of more than 16 parts, or more than 100,000 tables, and gives the line.
absl::Status CheckTomlLimits(absl::string_view text);

}  // namespace hetd
