#include "server/daemon/rpc/tcp_listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace hetd::daemon {
namespace {

// It lies at the same place in both families' addresses.
in_port_t& PortIn(sockaddr* address) { return reinterpret_cast<sockaddr_in*>(address)->sin_port; }

void Enable(const Descriptor& socket, int level, int option) {
  const int one = 1;
  setsockopt(socket.get(), level, option, &one, sizeof(one));
}

}  // namespace

absl::StatusOr<TcpListener> TcpListener::Open(const std::string& address) {
  const auto failure = [&](absl::string_view cause) {
    return absl::UnavailableError(absl::StrCat("cannot listen on ", address, ": ", cause));
  };
  const size_t colon = address.rfind(':');
  const std::string host(
      absl::StripSuffix(absl::StripPrefix(absl::string_view(address).substr(0, colon), "["), "]"));
  const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  // No host means every address of both families.
  if (const int error = getaddrinfo(host == "::" ? nullptr : host.c_str(),
                                    address.c_str() + colon + 1, &hints, &found)) {
    return failure(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);

  TcpListener listener;
  int error = 0;
  for (; found != nullptr; found = found->ai_next) {
    Descriptor opened(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    Enable(opened, SOL_SOCKET, SO_REUSEADDR);
    if (found->ai_family == AF_INET6) Enable(opened, IPPROTO_IPV6, IPV6_V6ONLY);
    // Connections inherit the first. By the second, one is accepted when it has sent something, or
    // after a second.
    Enable(opened, IPPROTO_TCP, TCP_NODELAY);
    Enable(opened, IPPROTO_TCP, TCP_DEFER_ACCEPT);
    if (listener.port != 0) PortIn(found->ai_addr) = htons(listener.port);
    if (bind(opened.get(), found->ai_addr, found->ai_addrlen) != 0 ||
        listen(opened.get(), SOMAXCONN) != 0 ||
        getsockname(opened.get(), found->ai_addr, &found->ai_addrlen) != 0) {
      // A node may lack one of the families, and a name may give one address twice.
      error = errno;
      if (error == EADDRINUSE && listener.sockets.empty()) break;
      continue;
    }
    listener.port = ntohs(PortIn(found->ai_addr));
    listener.sockets.push_back(std::move(opened));
  }
  if (listener.sockets.empty()) return failure(strerrordesc_np(error));
  return listener;
}

absl::StatusOr<TcpPeer> TcpPeer::Of(int socket) {
  TcpPeer peer{.length = sizeof(sockaddr_storage)};
  auto* const address = reinterpret_cast<sockaddr*>(&peer.address);
  std::array<char, NI_MAXHOST> host{};
  if (getpeername(socket, address, &peer.length) != 0 ||
      getnameinfo(address, peer.length, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) !=
          0) {
    return absl::UnavailableError("the peer has gone");
  }
  const absl::string_view text = host.data();
  peer.host = std::string(text.substr(0, text.find('%')));
  peer.name = absl::StrCat(peer.host, ":", ntohs(PortIn(address)));
  return peer;
}

// Such as "ipv4:10.0.0.1:443" or "ipv6:%5Bfe80::1%252%5D:443".
std::string TcpPeer::NameFromGrpc(const std::string& uri) {
  const std::string plain = absl::StrReplaceAll(uri.substr(uri.find(':') + 1),
                                                {{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}});
  const size_t colon = std::min(plain.rfind(':'), plain.size());
  return plain.substr(0, std::min(plain.find('%'), colon)) + plain.substr(colon);
}

}  // namespace hetd::daemon
