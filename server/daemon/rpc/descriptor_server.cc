#include "server/daemon/rpc/descriptor_server.h"

#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "proto/wire.h"

namespace hetd::daemon {
namespace {

// Set beside the socket's number, in the events of its client's pidfd.
constexpr uint64_t kDeath = uint64_t{1} << 32;

absl::StatusOr<size_t> SendReply(int socket, const absl::StatusOr<Descriptor>& segment) {
  v1::DescriptorReply reply;
  *reply.mutable_error() = wire::ToError(segment.status());
  return SendSome(socket, reply.SerializeAsString(), segment.ok() ? segment->get() : -1);
}

}  // namespace

void DescriptorServer::Adopt(Descriptor socket) {
  const auto peer = PeerOf(socket.get());
  if (!peer.ok()) return;
  Account& account = node_.accounts().Of(peer->uid);
  const int64_t most = account.quotas().connections;
  absl::StatusOr<Budget::Charge> charge =
      counts_[peer->uid] < most ? account.descriptors().Take(2) : LimitReached("connections", most);
  if (!charge.ok()) {
    SendReply(socket.get(), charge.status()).IgnoreError();
    return;
  }
  // It fails for a peer in another PID namespace, which leaves the socket to tell of its death.
  Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, peer->pid, 0)));
  Add({std::move(socket), std::move(process), peer->uid, *std::move(charge)});
}

void DescriptorServer::Add(Connection connection) {
  const int socket = connection.socket.get();
  epoll_event event{.events = EPOLLIN, .data = {.u64 = static_cast<uint64_t>(socket)}};
  if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket, &event) != 0) return;
  event.data.u64 |= kDeath;
  epoll_ctl(events_.get(), EPOLL_CTL_ADD, connection.process.get(), &event);
  if (connection.descriptors != nullptr) ++counts_[connection.user];
  connections_.emplace(socket, std::move(connection));
}

void DescriptorServer::Serve() {
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(events_.get(), events.data(), events.size(), /*timeout=*/0);
  for (const epoll_event& event : absl::MakeSpan(events).first(std::max(count, 0))) {
    const auto found = connections_.find(static_cast<int>(event.data.u64 & ~kDeath));
    if (found == connections_.end()) continue;
    Connection& connection = found->second;
    if ((event.data.u64 & kDeath) == 0 && Reply(connection)) continue;
    if (connection.job != nullptr) connection.job->End(absl::CancelledError("the client has gone"));
    if (connection.descriptors != nullptr) --counts_[connection.user];
    // A child between its fork and its exec holds copies, which would keep them in the set.
    for (const Descriptor* watched : {&connection.socket, &connection.process})
      epoll_ctl(events_.get(), EPOLL_CTL_DEL, watched->get(), nullptr);
    connections_.erase(found);
  }
}

bool DescriptorServer::Reply(Connection& connection) {
  std::array<char, 256> packet{};
  const auto size = ReceiveSome(connection.socket.get(), absl::MakeSpan(packet));
  if (!size.ok() || *size == 0) return size.ok();

  v1::DescriptorRequest request;
  const absl::StatusOr<Descriptor> segment =
      request.ParseFromArray(packet.data(), static_cast<int>(*size))
          ? Fetch(connection, request)
          : absl::InvalidArgumentError("the packet is not a DescriptorRequest");
  // A client that lets replies pile up until there is no room is not following the protocol.
  const auto sent = SendReply(connection.socket.get(), segment);
  return sent.ok() && *sent > 0;
}

absl::StatusOr<Descriptor> DescriptorServer::Fetch(Connection& connection,
                                                   const v1::DescriptorRequest& request) {
  if (connection.job == nullptr) {
    HETD_ASSIGN_OR_RETURN(connection.job, node_.Use(connection.user, request.job()));
    connection.job_id = request.job();
  } else if (request.job() != connection.job_id) {
    return absl::InvalidArgumentError("a connection serves one job");
  }
  HETD_RETURN_IF_ERROR(connection.job->cause());
  if (request.lane()) return connection.job->Lane();
  return request.segment() == 0 ? Descriptor() : connection.job->Segment(request.segment());
}

}  // namespace hetd::daemon
