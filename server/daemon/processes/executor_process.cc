#include "server/daemon/processes/executor_process.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/wire.h"
#include "server/limits/folders.h"

namespace hetd::daemon {
namespace {

// Some drivers take many seconds to start.
constexpr timeval kStartTimeout{.tv_sec = 120};

ino_t InodeOf(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 ? info.st_ino : 0;
}

void SetReceiveTimeout(int socket, const timeval& timeout) {
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
}

}  // namespace

absl::StatusOr<std::unique_ptr<ExecutorProcess>> ExecutorProcess::Start(
    const std::string& program, const internal::Launch& launch,
    const std::filesystem::path& cgroup_tree) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a socket for an executor");
  }
  Descriptor ours(ends[0]);
  // What it prints goes to the daemon's log.
  HETD_ASSIGN_OR_RETURN(
      std::unique_ptr<Child> child,
      Child::Start({program}, {Descriptor(ends[1]).get(), STDERR_FILENO, STDERR_FILENO}, "/",
                   cgroup_tree));
  std::unique_ptr<ExecutorProcess> process(
      new ExecutorProcess(std::move(child), std::move(ours), launch));

  internal::ToExecutor first;
  *first.mutable_launch() = launch;
  process->Send(first, kNoDescriptor);
  internal::FromExecutor reply;
  SetReceiveTimeout(process->socket_.get(), kStartTimeout);
  const absl::Status status = process->Read(reply);
  SetReceiveTimeout(process->socket_.get(), {});
  if (reply.has_fatal()) {
    const bool is_short = absl::IsResourceExhausted(wire::ToStatus(reply.fatal()));
    return absl::Status(
        is_short ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kUnavailable,
        "the executor could not start: " + reply.fatal().message());
  }
  if (!status.ok() || !reply.has_ready()) {
    return absl::AbortedError(absl::StrCat(
        "the starting executor ", absl::IsDeadlineExceeded(status) ? "hung" : process->Reap().how));
  }
  process->ready_ = reply.ready();
  return process;
}

ExecutorProcess::Folder::Folder(std::string named) : path(std::move(named)), inode(InodeOf(path)) {}

// The sandbox holds on to the folder that it was given, so no new one can have the same number.
bool ExecutorProcess::Folder::IsStillThere() const { return inode != 0 && InodeOf(path) == inode; }

ExecutorProcess::ExecutorProcess(std::unique_ptr<Child> child, Descriptor socket,
                                 const internal::Launch& launch)
    : folders_{Folder(launch.cache_directory()), Folder(launch.temporary_directory())},
      socket_(std::move(socket)),
      child_(std::move(child)),
      reader_(socket_.get(), /*accepts_descriptors=*/false) {}

void ExecutorProcess::Send(const internal::ToExecutor& message, int passed) {
  const std::lock_guard lock(send_mutex_);
  // Half a message would garble the rest.
  if (!link::SendMessage(socket_.get(), message, passed).ok()) shutdown(socket_.get(), SHUT_WR);
}

void ExecutorProcess::SetStopped(bool is_stopped) {
  child_->SetStopped(Child::Stopper::kArbiter, is_stopped);
}

bool ExecutorProcess::IsFit() const {
  pollfd watched = {socket_.get(), POLLIN, 0};
  return poll(&watched, 1, 0) == 0 && std::ranges::all_of(folders_, &Folder::IsStillThere);
}

void ExecutorProcess::Kill() {
  child_->Signal(SIGKILL);
  shutdown(socket_.get(), SHUT_RDWR);
}

Child::Ending ExecutorProcess::Reap() {
  Kill();
  Child::Ending ending = child_->Reap();
  limits::RemoveFolder(temporary_folder());
  return ending;
}

}  // namespace hetd::daemon
