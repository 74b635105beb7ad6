// Prometheus metrics over HTTP.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/node.h"

namespace hetd::daemon {

// Serves /metrics for as long as the result lives, which the node must outlast.
absl::StatusOr<std::shared_ptr<void>> ServeMetrics(const std::string& address, Node& node);

}  // namespace hetd::daemon
