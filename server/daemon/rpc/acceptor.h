// All the ways in: it accepts connections, and hands each that is admitted to whatever serves it.
#pragma once

#include <poll.h>

#include <map>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/daemon/rpc/descriptor_server.h"
#include "server/daemon/rpc/grpc_server.h"
#include "server/daemon/rpc/listener.h"
#include "server/daemon/rpc/metrics.h"
#include "server/daemon/rpc/tcp_listener.h"
#include "server/limits/pacer.h"

namespace hetd::daemon {

// Driven by the daemon's main loop, and never blocks it.
class Acceptor {
 public:
  // The node must outlive it.
  static absl::StatusOr<std::unique_ptr<Acceptor>> Open(Node& node);

  // Appends what to wait for, and returns until when. Give Serve those entries back.
  double Watch(std::vector<pollfd>& watched) const;
  void Serve(absl::Span<const pollfd> watched);

  void ReportDraining();
  // It accepts no more. The connections that it has go on.
  void Close();

 private:
  enum class Kind : uint8_t { kCalls, kDescriptors, kRemote, kMetrics };
  struct Endpoint {
    bool is_port() const { return kind == Kind::kRemote || kind == Kind::kMetrics; }

    int socket;
    Kind kind;
  };

  explicit Acceptor(Node& node) : node_(node), descriptors_(node) {}

  absl::Status Listen(const std::string& address, Kind kind, const char* message);
  void Accept(const Endpoint& endpoint);
  // Null if it cannot be started.
  GrpcServer* ServerOf(uid_t user);

  Node& node_;
  std::unique_ptr<Listener> local_;
  std::vector<Descriptor> ports_;
  std::vector<Endpoint> endpoints_;
  double paused_until_ = 0, warned_at_ = 0;
  double sweep_at_ = 0;
  // Anyone can flood a port, and admitting them must not take the daemon's time from its users.
  limits::Pacer pacer_{/*cores=*/0.2};
  double ports_rest_until_ = 0;

  DescriptorServer descriptors_;
  std::map<uid_t, std::unique_ptr<GrpcServer>> by_user_;
  std::unique_ptr<GrpcServer> remote_;
  std::unique_ptr<MetricsServer> metrics_;
  bool is_draining_ = false;
};

}  // namespace hetd::daemon
