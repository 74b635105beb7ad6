// Prometheus metrics over HTTP.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "server/daemon/node/node.h"
#include "server/daemon/rpc/tcp_listener.h"

struct MHD_Daemon;

namespace hetd::daemon {

// Answers GET /metrics, on a thread of its own for which no connection can wait.
class MetricsServer {
 public:
  // The node must outlive it.
  static absl::StatusOr<std::unique_ptr<MetricsServer>> Start(Node& node);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

  void Adopt(Descriptor connection, const TcpPeer& peer);

 private:
  explicit MetricsServer(MHD_Daemon* http) : http_(http) {}

  MHD_Daemon* const http_;
};

}  // namespace hetd::daemon
