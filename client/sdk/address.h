// Which daemon a client talks to.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/descriptor.h"
#include "hetd/node.h"

namespace hetd::internal {

// Connects to the daemon that `options` or the configuration names, or else to the user's private
// one, and calls `greet` with the socket's path and the connection. A private daemon may be leaving
// just then, so for that one an Unavailable greeting is tried again.
absl::Status WithDaemon(const ConnectOptions& options,
                        absl::FunctionRef<absl::Status(const std::string&, Descriptor)> greet);

}  // namespace hetd::internal
