#include "server/daemon/system/process_one.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <initializer_list>

namespace hetd::daemon {

void LeaveReaperIfProcessOne() {
  if (getpid() != 1) return;
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals, before;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, &before);
  const pid_t daemon = fork();
  if (daemon <= 0) {
    // In a group of its own, or a terminal's Ctrl-C would reach it twice.
    if (daemon == 0) setpgid(0, 0);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    return;
  }
  for (int number = 0; sigwait(&signals, &number) == 0;) {
    if (number != SIGCHLD) kill(daemon, number);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == daemon)
        std::_Exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
  }
  std::_Exit(EXIT_FAILURE);
}

}  // namespace hetd::daemon
