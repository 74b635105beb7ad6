// Acting with the rights of a state folder's owner.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace hetd::admin {

// Root acts as the folder's owner, so that the daemon can read what is made, and so that a link
// planted there leads nowhere that the owner could not go.
absl::Status AsOwnerOf(const std::string& state, absl::FunctionRef<absl::Status()> act);

}  // namespace hetd::admin
