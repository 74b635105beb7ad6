#include "server/daemon/rpc/listener.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "proto/wire.h"

namespace hetd::daemon {
namespace {

absl::StatusOr<Descriptor> Listen(const std::string& path, int type) {
  if (struct stat info{}; lstat(path.c_str(), &info) == 0) {
    if (!S_ISSOCK(info.st_mode) || ConnectToUnixSocket(path, type | SOCK_NONBLOCK).ok()) {
      return absl::AlreadyExistsError(absl::StrCat(path, " exists, and is not a dead socket"));
    }
    unlink(path.c_str());
  }
  HETD_ASSIGN_OR_RETURN(Descriptor socket, ListenOnUnixSocket(path, type | SOCK_NONBLOCK));
  if (chmod(path.c_str(), DEFFILEMODE) != 0) return absl::ErrnoToStatus(errno, path);
  return socket;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const std::string& path) {
  std::error_code ignored;  // Opening the lock names what is wrong.
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);

  std::unique_ptr<Listener> listener(new Listener(path));
  const std::string lock_path = path + ".lock";
  listener->lock_ = Descriptor(
      open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR));
  if (!listener->lock_.valid()) return absl::ErrnoToStatus(errno, lock_path);
  if (flock(listener->lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    return absl::AlreadyExistsError(absl::StrCat("another hetd is serving on ", path));
  }
  // Clients take the second as the sign that the daemon is ready.
  HETD_ASSIGN_OR_RETURN(listener->descriptors_,
                        Listen(wire::DescriptorSocketPath(path), SOCK_SEQPACKET));
  HETD_ASSIGN_OR_RETURN(listener->calls_, Listen(path, SOCK_STREAM));
  return listener;
}

Listener::~Listener() {
  if (calls_.valid()) unlink(path_.c_str());
  if (descriptors_.valid()) unlink(wire::DescriptorSocketPath(path_).c_str());
}

}  // namespace hetd::daemon
