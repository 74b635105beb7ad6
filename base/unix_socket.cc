#include "base/unix_socket.h"

#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd {
namespace {

// Makes a socket and applies `attach`, which is bind or connect, to it and `path`.
absl::StatusOr<Descriptor> OpenSocket(const std::string& path, int type,
                                      int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a socket path has 1 to ", sizeof(address.sun_path) - 1, " bytes, unlike '", path, "'"));
  }
  path.copy(address.sun_path, path.size());
  // An abstract name, which starts with a null byte, ends only where its length says.
  const socklen_t length = offsetof(sockaddr_un, sun_path) + path.size();
  Descriptor fd(socket(AF_UNIX, type | SOCK_CLOEXEC, 0));
  if (!fd.valid() || attach(fd.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) {
    return absl::ErrnoToStatus(errno, path);
  }
  return fd;
}

struct alignas(cmsghdr) RoomForOneDescriptor : std::array<char, CMSG_SPACE(sizeof(int))> {};

}  // namespace

absl::StatusOr<Descriptor> ListenOnUnixSocket(const std::string& path, int type) {
  HETD_ASSIGN_OR_RETURN(Descriptor fd, OpenSocket(path, type, bind));
  if (listen(fd.get(), SOMAXCONN) != 0) return absl::ErrnoToStatus(errno, path);
  return fd;
}

absl::StatusOr<Descriptor> ConnectToUnixSocket(const std::string& path, int type) {
  return OpenSocket(path, type, connect);
}

absl::StatusOr<ucred> PeerOf(int socket) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return absl::ErrnoToStatus(errno, "cannot identify the peer");
  }
  return peer;
}

absl::StatusOr<size_t> SendSome(int socket, absl::string_view bytes, int passed, int flags) {
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  RoomForOneDescriptor control{};
  if (passed >= 0) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof(int));
    std::memcpy(CMSG_DATA(header), &passed, sizeof(int));
  }
  const ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL));
  if (sent >= 0) return sent;
  if (errno == EAGAIN) return 0;
  return absl::ErrnoToStatus(errno, "cannot send");
}

absl::StatusOr<size_t> ReceiveSome(int socket, absl::Span<char> bytes,
                                   std::vector<Descriptor>* passed, int flags) {
  iovec data{bytes.data(), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  RoomForOneDescriptor control{};
  if (passed != nullptr) {
    message.msg_control = control.data();
    message.msg_controllen = CMSG_LEN(sizeof(int));
  }
  const ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));
  if (received == 0) return absl::UnavailableError("the peer closed the connection");
  if (received < 0) {
    if (errno == EAGAIN) return 0;
    return absl::ErrnoToStatus(errno, "cannot receive");
  }
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (passed != nullptr && header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(header), sizeof(int));
    passed->emplace_back(fd);
  }
  return received;
}

}  // namespace hetd
