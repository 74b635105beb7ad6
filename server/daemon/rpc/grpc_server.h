// hetd.v1 over gRPC: for the local connections of one user, or for all remote ones.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "server/daemon/node/node.h"

namespace hetd::daemon {

class GrpcServer {
 public:
  // gRPC shows a handler only the number of its connection's descriptor, and numbers are reused. So
  // each user has a server of their own, which makes identity a matter of construction.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> StartLocal(Node& node, uid_t user);
  static std::string NameOfLocal(int socket) { return "fd:" + std::to_string(socket); }
  // With TLS. Every call must show a credential.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> StartRemote(Node& node);

  // Cancels whatever calls are left.
  virtual ~GrpcServer() = default;

  // Takes a non-blocking connection.
  virtual void Adopt(Descriptor connection) = 0;
  // What the health service says from now on.
  virtual void ReportDraining() = 0;
};

}  // namespace hetd::daemon
