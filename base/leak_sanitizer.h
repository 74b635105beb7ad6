// For every program that may run in the sandbox. LeakSanitizer stops the threads with ptrace, and
// turns a refusal into a failing exit status, so it is off where that is refused.
#pragma once

#ifdef __SANITIZE_ADDRESS__
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

extern "C" [[gnu::used]] inline int __lsan_is_turned_off() {
  return syscall(SYS_ptrace, -1, 0, 0, 0) != 0 && errno == EPERM;
}
#endif
