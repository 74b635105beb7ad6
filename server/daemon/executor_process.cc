#include "server/daemon/executor_process.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/wire.h"

namespace hetd::daemon {
namespace {

// Some drivers take many seconds to start.
constexpr timeval kStartTimeout{.tv_sec = 120};

void SetReceiveTimeout(int socket, const timeval& timeout) {
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
}

}  // namespace

absl::StatusOr<std::unique_ptr<ExecutorProcess>> ExecutorProcess::Start(
    const std::string& program, const internal::Launch& launch) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a socket for an executor");
  }
  Descriptor ours(ends[0]);
  // What it prints goes to the daemon's log.
  HETD_ASSIGN_OR_RETURN(
      std::unique_ptr<Child> child,
      Child::Start({program}, {Descriptor(ends[1]).get(), STDERR_FILENO, STDERR_FILENO}, "/"));
  std::unique_ptr<ExecutorProcess> process(new ExecutorProcess(std::move(child), std::move(ours)));

  internal::ToExecutor first;
  *first.mutable_launch() = launch;
  process->Send(first, kNoDescriptor);
  internal::FromExecutor reply;
  SetReceiveTimeout(process->socket_.get(), kStartTimeout);
  const absl::Status status = process->Read(reply);
  SetReceiveTimeout(process->socket_.get(), {});
  if (reply.has_fatal()) {
    return absl::UnavailableError("the executor could not start: " + reply.fatal().message());
  }
  if (!status.ok() || !reply.has_ready()) {
    return absl::AbortedError(absl::StrCat(
        "the starting executor ", absl::IsDeadlineExceeded(status) ? "hung" : process->Reap()));
  }
  process->ready_ = reply.ready();
  return process;
}

ExecutorProcess::ExecutorProcess(std::unique_ptr<Child> child, Descriptor socket)
    : socket_(std::move(socket)),
      child_(std::move(child)),
      reader_(socket_.get(), /*accepts_descriptors=*/false) {}

void ExecutorProcess::Send(const internal::ToExecutor& message, int passed) {
  const std::lock_guard lock(send_mutex_);
  // Half a message would garble the rest.
  if (!link::SendMessage(socket_.get(), message, passed).ok()) shutdown(socket_.get(), SHUT_WR);
}

void ExecutorProcess::SetStopped(bool is_stopped) {
  child_->Signal(is_stopped ? SIGSTOP : SIGCONT);
}

bool ExecutorProcess::HasStirred() const {
  pollfd watched = {socket_.get(), POLLIN, 0};
  return poll(&watched, 1, 0) != 0;
}

void ExecutorProcess::Kill() {
  child_->Signal(SIGKILL);
  shutdown(socket_.get(), SHUT_RDWR);
}

std::string ExecutorProcess::Reap() {
  Kill();
  return Child::Describe(child_->Reap());
}

}  // namespace hetd::daemon
