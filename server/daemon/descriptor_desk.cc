#include "server/daemon/descriptor_desk.h"

#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "proto/wire.h"

namespace hetd::daemon {

void DescriptorDesk::Adopt(Descriptor socket) {
  const auto peer = PeerOf(socket.get());
  if (!peer.ok()) return;
  if (std::ranges::count(connections_, peer->uid, &Connection::user) >=
      node_.accounts().Of(peer->uid).quotas().connections) {
    return;
  }
  // It fails for a peer in another PID namespace, which leaves the socket to tell of its death.
  Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, peer->pid, 0)));
  connections_.push_back({std::move(socket), std::move(process), peer->uid});
}

void DescriptorDesk::Watch(std::vector<pollfd>& watched) const {
  for (const Connection& connection : connections_) {
    watched.push_back({connection.socket.get(), POLLIN});
    watched.push_back({connection.process.get(), POLLIN});
  }
}

void DescriptorDesk::Serve(absl::Span<const pollfd> watched) {
  for (size_t i = 0; i < connections_.size(); ++i) {
    Connection& connection = connections_[i];
    const bool has_died = watched[2 * i + 1].revents != 0;
    if (!has_died && (watched[2 * i].revents == 0 || Reply(connection))) continue;
    if (connection.job != nullptr) connection.job->End(absl::CancelledError("the client has gone"));
    connection.socket = {};
  }
  std::erase_if(connections_,
                [](const Connection& connection) { return !connection.socket.valid(); });
}

bool DescriptorDesk::Reply(Connection& connection) {
  std::array<char, 256> packet{};
  const auto size = ReceiveSome(connection.socket.get(), absl::MakeSpan(packet));
  if (!size.ok() || *size == 0) return size.ok();

  v1::DescriptorRequest request;
  const absl::StatusOr<Descriptor> segment =
      request.ParseFromArray(packet.data(), static_cast<int>(*size))
          ? Fetch(connection, request)
          : absl::InvalidArgumentError("the packet is not a DescriptorRequest");
  v1::DescriptorReply reply;
  *reply.mutable_error() = wire::ToError(segment.status());
  // A client that lets replies pile up until there is no room is not following the protocol.
  const auto sent = SendSome(connection.socket.get(), reply.SerializeAsString(),
                             segment.ok() ? segment->get() : -1);
  return sent.ok() && *sent > 0;
}

absl::StatusOr<Descriptor> DescriptorDesk::Fetch(Connection& connection,
                                                 const v1::DescriptorRequest& request) {
  if (connection.job == nullptr) {
    HETD_ASSIGN_OR_RETURN(connection.job, node_.Use(connection.user, request.job()));
    connection.job_id = request.job();
  } else if (request.job() != connection.job_id) {
    return absl::InvalidArgumentError("a connection serves one job");
  }
  HETD_RETURN_IF_ERROR(connection.job->cause());
  return request.segment() == 0 ? Descriptor() : connection.job->Segment(request.segment());
}

}  // namespace hetd::daemon
