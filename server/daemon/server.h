// The daemon's main loop: accepts connections, sweeps jobs, and drains when told to stop.
#pragma once

#include <functional>

#include "absl/status/status.h"
#include "server/daemon/config/config.h"

namespace hetd::daemon {

// Call it while the process has one thread. It calls `on_ready` when clients can connect, and
// returns after SIGTERM, SIGINT or the idle time, or at once if it cannot start.
absl::Status Serve(const Config& config, const std::function<void()>& on_ready);

}  // namespace hetd::daemon
