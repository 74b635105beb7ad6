// The daemon that a client starts for its own user where none is configured.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/descriptor.h"

namespace hetd::internal {

// The path of a program of this build or installation, or else its name, to be found on PATH.
std::string FindProgram(const std::string& name);

struct PrivateDaemon {
  std::string path;
  Descriptor socket;
};

// If none answers and `may_start`, it starts one. Its socket and log are in $XDG_RUNTIME_DIR/hetd,
// or else in /tmp/hetd-UID. It exits after $HETD_IDLE_EXIT seconds with no job: 60 by default.
absl::StatusOr<PrivateDaemon> ConnectToPrivateDaemon(bool may_start);

}  // namespace hetd::internal
