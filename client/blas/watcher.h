// The process that warns if a program under `het exec` ends without having used the drop-in
// library.
//
// het becomes the program, so that the process id, the signals and the exit status are the
// program's own. The warning cannot be left to the library: a static program does not load it, and
// each shell in between would give one. So any process that has a BLAS within reach tells the
// watcher, which then leaves in silence.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace hetd::blas {

// The name of the watcher's abstract socket: the program's process id, a dash and a random number.
inline constexpr char kWatcherVariable[] = "HETD_EXEC_WATCHER";

// Each connection brings one of these.
enum class News : char { kReached = 'r', kExiting = 'x' };

struct WatcherAddress {
  explicit WatcherAddress(std::string_view name)
      : size(offsetof(sockaddr_un, sun_path) + 1 +
             name.copy(address.sun_path + 1, sizeof address.sun_path - 1)) {}

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{AF_UNIX};
  socklen_t size;
};

// Never blocks. Returns the connection, which is invalid if the watcher has gone.
inline Descriptor Tell(std::string_view watcher, News news) {
  const WatcherAddress address(watcher);
  Descriptor connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(connection.get(), address.get(), address.size) != 0) return {};
  send(connection.get(), &news, sizeof news, MSG_NOSIGNAL);
  return connection;
}

// The rest is for het, and is not in the library.

// Starts a watcher for this process, which is about to become the program. `warning` is a line.
void StartWatcher(const std::string& warning);

// Ends this process's watcher, if it has one, in silence.
void DismissWatcher();

}  // namespace hetd::blas
