#include "server/daemon/executor_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/wire.h"

namespace hetd::daemon {
namespace {

// Some drivers take many seconds to start.
constexpr timeval kStartTimeout{.tv_sec = 120};

// The child gets `socket` as its standard input, the daemon's log as its output, no other
// descriptor, and a session of its own, so that it has no terminal and can be killed as a group.
absl::StatusOr<pid_t> Spawn(std::string program, int socket) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawn_file_actions_addchdir_np(&actions, "/");
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  pid_t pid = 0;
  std::array<char*, 2> argv = {program.data(), nullptr};
  const int error = posix_spawn(&pid, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return pid;
  return absl::UnavailableError(
      absl::StrCat("cannot start ", program, ": ", strerrordesc_np(error)));
}

// A pipe that only the daemon holds. When either end closes, as both do however the daemon dies,
// Linux kills the process group: stopped or not, and whatever code it runs.
absl::Status Tether(pid_t group, std::array<Descriptor, 2>& tether) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  tether = {Descriptor(ends[0]), Descriptor(ends[1])};
  for (const int end : ends) {
    if (fcntl(end, F_SETOWN, -group) != 0 || fcntl(end, F_SETSIG, SIGKILL) != 0 ||
        fcntl(end, F_SETFL, O_ASYNC) != 0) {
      return absl::ErrnoToStatus(errno, "cannot tie an executor to the daemon");
    }
  }
  return absl::OkStatus();
}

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
  HETD_ASSIGN_OR_RETURN(const pid_t pid, Spawn(program, Descriptor(ends[1]).get()));
  std::unique_ptr<ExecutorProcess> process(new ExecutorProcess(pid, std::move(ours)));
  HETD_RETURN_IF_ERROR(Tether(pid, process->tether_));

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

ExecutorProcess::ExecutorProcess(pid_t pid, Descriptor socket)
    : pid_(pid),
      socket_(std::move(socket)),
      reader_(socket_.get(), /*accepts_descriptors=*/false) {}

void ExecutorProcess::Send(const internal::ToExecutor& message, int passed) {
  const std::lock_guard lock(send_mutex_);
  // Half a message would garble the rest.
  if (!link::SendMessage(socket_.get(), message, passed).ok()) shutdown(socket_.get(), SHUT_WR);
}

void ExecutorProcess::SetStopped(bool is_stopped) {
  const std::lock_guard lock(kill_mutex_);
  if (!reaped_) kill(-pid_, is_stopped ? SIGSTOP : SIGCONT);
}

bool ExecutorProcess::HasStirred() const {
  pollfd watched = {socket_.get(), POLLIN, 0};
  return poll(&watched, 1, 0) != 0;
}

void ExecutorProcess::Kill() {
  const std::lock_guard lock(kill_mutex_);
  if (!reaped_) kill(-pid_, SIGKILL);
  shutdown(socket_.get(), SHUT_RDWR);
}

std::string ExecutorProcess::Reap() {
  Kill();
  if (const std::lock_guard lock(kill_mutex_); std::exchange(reaped_, true)) return "has ended";
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  if (!WIFSIGNALED(status)) return absl::StrCat("exited with status ", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? absl::StrCat("was killed by SIG", name)
                         : absl::StrCat("was killed by signal ", WTERMSIG(status));
}

}  // namespace hetd::daemon
