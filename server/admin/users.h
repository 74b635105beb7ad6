// Users' names.
#pragma once

#include <sys/types.h>

#include <string>

#include "absl/status/statusor.h"

namespace hetd {

// The login name, or else the number.
std::string NameOf(uid_t user);
absl::StatusOr<uid_t> UserNamed(const std::string& name);

}  // namespace hetd
