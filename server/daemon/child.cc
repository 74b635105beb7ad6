#include "server/daemon/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::daemon {
namespace {

absl::StatusOr<pid_t> Spawn(std::vector<std::string>& arguments,
                            const std::vector<int>& descriptors, const std::string& folder) {
  const int count = static_cast<int>(descriptors.size());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // By way of numbers above them all, so that none is overwritten before its turn.
  const int spare = std::max(std::ranges::max(descriptors) + 1, count);
  for (int i = 0; i < count; ++i)
    posix_spawn_file_actions_adddup2(&actions, descriptors[i], spare + i);
  for (int i = 0; i < count; ++i) posix_spawn_file_actions_adddup2(&actions, spare + i, i);
  posix_spawn_file_actions_addclosefrom_np(&actions, count);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  pid_t pid = 0;
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& word) { return word.data(); });
  const int error = posix_spawn(&pid, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return pid;
  return absl::UnavailableError(
      absl::StrCat("cannot start ", arguments[0], ": ", strerrordesc_np(error)));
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
      return absl::ErrnoToStatus(errno, "cannot tie a process to the daemon");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Child>> Child::Start(std::vector<std::string> arguments,
                                                    const std::vector<int>& descriptors,
                                                    const std::string& folder) {
  HETD_ASSIGN_OR_RETURN(const pid_t pid, Spawn(arguments, descriptors, folder));
  std::unique_ptr<Child> child(new Child(pid));
  HETD_RETURN_IF_ERROR(Tether(pid, child->tether_));
  return child;
}

void Child::Signal(int number) {
  const std::lock_guard lock(mutex_);
  if (!is_reaped_) kill(-pid_, number);
}

int Child::Reap() {
  Signal(SIGKILL);
  if (const std::lock_guard lock(mutex_); std::exchange(is_reaped_, true)) return ending_;
  TEMP_FAILURE_RETRY(waitpid(pid_, &ending_, 0));
  return ending_;
}

std::string Child::Describe(int ending) {
  if (!WIFSIGNALED(ending)) return absl::StrCat("exited with status ", WEXITSTATUS(ending));
  const char* name = sigabbrev_np(WTERMSIG(ending));
  return name != nullptr ? absl::StrCat("was killed by SIG", name)
                         : absl::StrCat("was killed by signal ", WTERMSIG(ending));
}

}  // namespace hetd::daemon
