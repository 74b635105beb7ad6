// Serves the descriptor socket: hands out segments, and ends a job when its client dies.
// proto/hetd/v1/descriptors.proto has the protocol.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "base/descriptor.h"
#include "hetd/v1/descriptors.pb.h"
#include "server/daemon/node.h"

namespace hetd::daemon {

// Driven by the daemon's main loop, and never blocks it.
class DescriptorDesk {
 public:
  explicit DescriptorDesk(Node& node) : node_(node) {}

  // Takes a non-blocking connection: a client's, or one that the daemon has made for `user`.
  void Adopt(Descriptor socket);
  void Adopt(Descriptor socket, uid_t user) {
    connections_.push_back({std::move(socket), {}, user});
  }

  // Appends what to wait for. Give Serve those entries back before the next Adopt.
  void Watch(std::vector<pollfd>& watched) const;
  void Serve(absl::Span<const pollfd> watched);

 private:
  struct Connection {
    Descriptor socket;
    // A pidfd, since a forked child may keep the socket open after its parent has died.
    Descriptor process;
    uid_t user;
    std::string job_id;
    std::shared_ptr<Job> job;
  };

  // False once the connection is over.
  bool Reply(Connection& connection);
  absl::StatusOr<Descriptor> Fetch(Connection& connection, const v1::DescriptorRequest& request);

  Node& node_;
  std::vector<Connection> connections_;
};

}  // namespace hetd::daemon
