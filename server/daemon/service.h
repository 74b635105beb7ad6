// hetd.v1 over gRPC, for the connections of one user.
#pragma once

#include <sys/types.h>

#include <memory>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "server/daemon/node.h"

namespace hetd::daemon {

// gRPC shows a handler only the number of its connection's descriptor, and numbers are reused. So
// each user has a server of their own, which makes identity a matter of construction.
class UserServer {
 public:
  static absl::StatusOr<std::unique_ptr<UserServer>> Start(Node& node, uid_t user);

  // Cancels whatever calls are left.
  virtual ~UserServer() = default;

  // Takes a non-blocking connection whose peer is this user.
  virtual void Adopt(Descriptor connection) = 0;
  // What the health service says from now on.
  virtual void ReportDraining() = 0;
};

}  // namespace hetd::daemon
