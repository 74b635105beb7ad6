// Unix sockets: listening, connecting, peer identity and descriptor passing.
#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/descriptor.h"

namespace hetd {

// `type` is SOCK_STREAM or SOCK_SEQPACKET, with any flags. All descriptors are close-on-exec.
absl::StatusOr<Descriptor> ListenOnUnixSocket(const std::string& path, int type);
absl::StatusOr<Descriptor> ConnectToUnixSocket(const std::string& path, int type);

// The process that was at the other end when the connection was made, as the kernel saw it.
absl::StatusOr<ucred> PeerOf(int socket);

// One sendmsg, with `passed` attached unless it is -1. Returns how many bytes went, which is 0 if
// the call would have blocked. Raises no SIGPIPE.
absl::StatusOr<size_t> SendSome(int socket, absl::string_view bytes, int passed = -1,
                                int flags = 0);

// One recvmsg. Appends a descriptor that came with the bytes to `passed`; discards it if `passed`
// is null. Returns how many bytes came, which is 0 if the call would have blocked. The end of the
// stream is an error.
absl::StatusOr<size_t> ReceiveSome(int socket, absl::Span<char> bytes,
                                   std::vector<Descriptor>* passed = nullptr, int flags = 0);

}  // namespace hetd
