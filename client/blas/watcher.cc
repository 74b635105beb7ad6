#include "client/blas/watcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <random>
#include <tuple>

#include "absl/strings/str_cat.h"

namespace hetd::blas {
namespace {

// Whether the program ended, or is about to, with no word of a BLAS. An exiting program waits for
// its connection to close, so that the warning comes before the shell's next prompt.
bool EndsUnreached(int listener, int program) {
  constexpr timeval kPatience{.tv_sec = 1};
  while (true) {
    std::array events = {pollfd{listener, POLLIN}, pollfd{program, POLLIN}};
    if (TEMP_FAILURE_RETRY(poll(events.data(), events.size(), -1)) < 0) return false;
    if (events[0].revents == 0) return true;
    const int connection = accept(listener, nullptr, nullptr);
    if (connection < 0) return false;
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
    News news{};
    if (recv(connection, &news, sizeof news, 0) == sizeof news) return news == News::kExiting;
    close(connection);
  }
}

// It runs in the fork of a process with threads, so it only makes system calls. It holds nothing of
// the program's but the standard error, and stays in the program's group, so Ctrl-C ends it too.
[[noreturn]] void Watch(int listener, int program, const std::string& warning) {
  const int kept = fcntl(program, F_DUPFD, STDERR_FILENO + 1);
  dup2(listener, STDIN_FILENO);
  dup2(kept, STDOUT_FILENO);
  closefrom(STDERR_FILENO + 1);
  std::ignore = chdir("/");
  if (EndsUnreached(STDIN_FILENO, STDOUT_FILENO))
    std::ignore = write(STDERR_FILENO, warning.data(), warning.size());
  _exit(0);
}

}  // namespace

void StartWatcher(const std::string& warning) {
  DismissWatcher();  // That of a `het exec` around this one.
  const std::string name = absl::StrCat(getpid(), "-", std::random_device()());
  const WatcherAddress address(name);
  const Descriptor listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  const Descriptor program(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0)));
  if (!program.valid() || bind(listener.get(), address.get(), address.size) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return;
  }
  // It is a grandchild, so that the program never waits for it.
  const pid_t child = fork();
  if (child == 0) {
    if (fork() == 0) Watch(listener.get(), program.get(), warning);
    _exit(0);
  }
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  setenv(kWatcherVariable, name.c_str(), /*replace=*/1);
}

void DismissWatcher() {
  if (const char* name = std::getenv(kWatcherVariable)) Tell(name, News::kReached);
  unsetenv(kWatcherVariable);
}

}  // namespace hetd::blas
