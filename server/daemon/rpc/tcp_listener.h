// Listening on a TCP port. The daemon accepts for itself, since gRPC 1.51 stops for good after one
// failed accept, and since neither it nor the metrics' server bounds who stays connected.
#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"

namespace hetd::daemon {

struct TcpListener {
  // On every address of HOST:PORT. For port 0 it chooses one.
  static absl::StatusOr<TcpListener> Open(const std::string& address);

  std::vector<Descriptor> sockets;  // Non-blocking.
  int port = 0;
};

// The other end of a connection.
struct TcpPeer {
  static absl::StatusOr<TcpPeer> Of(int socket);
  // The same text as `name`, from what gRPC calls the peer.
  static std::string NameFromGrpc(const std::string& uri);

  sockaddr_storage address;
  socklen_t length;
  std::string host, name;
};

}  // namespace hetd::daemon
