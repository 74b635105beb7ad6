// hetd.v1 over gRPC: for the local connections of one user, or for all remote ones.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "server/daemon/config.h"
#include "server/daemon/node.h"

namespace hetd::daemon {

class GrpcServer {
 public:
  // Listens with TLS on `config.listen_address`. Every call must show a credential.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> StartRemote(Node& node, const Config& config);

  // Cancels whatever calls are left.
  virtual ~GrpcServer() = default;

  // What the health service says from now on.
  virtual void ReportDraining() = 0;
};

// gRPC shows a handler only the number of its connection's descriptor, and numbers are reused. So
// each user has a server of their own, which makes identity a matter of construction.
class UserServer : public GrpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<UserServer>> Start(Node& node, uid_t user);

  // Takes a non-blocking connection whose peer is this user, or the command of their stored job.
  virtual void Adopt(Descriptor connection, const std::string& stored_job) = 0;
};

}  // namespace hetd::daemon
