// Serves the descriptor socket: hands out segments, and ends a job when its client dies.
// proto/hetd/v1/descriptors.proto has the protocol.
#pragma once

#include <sys/epoll.h>
#include <sys/types.h>

#include <map>
#include <memory>
#include <string>

#include "base/descriptor.h"
#include "hetd/v1/descriptors.pb.h"
#include "server/daemon/node/node.h"

namespace hetd::daemon {

// Driven by the daemon's main loop, and never blocks it.
class DescriptorServer {
 public:
  explicit DescriptorServer(Node& node) : node_(node) {}

  // Takes a non-blocking connection: a client's, or one that the daemon has made for `user`.
  void Adopt(Descriptor socket);
  void Adopt(Descriptor socket, uid_t user) { Add({.socket = std::move(socket), .user = user}); }

  // Call Serve when this is readable.
  int events() const { return events_.get(); }
  void Serve();

 private:
  struct Connection {
    Descriptor socket;
    // A pidfd, since a forked child may keep the socket open after its parent has died.
    Descriptor process;
    uid_t user;
    Budget::Charge descriptors;  // Null for a stored job's, which has paid already.
    std::string job_id;
    std::shared_ptr<Job> job;
  };

  void Add(Connection connection);
  // False once the connection is over.
  bool Reply(Connection& connection);
  absl::StatusOr<Descriptor> Fetch(Connection& connection, const v1::DescriptorRequest& request);

  Node& node_;
  const Descriptor events_{epoll_create1(EPOLL_CLOEXEC)};
  std::map<int, Connection> connections_;  // By socket.
  std::map<uid_t, int64_t> counts_;
};

}  // namespace hetd::daemon
