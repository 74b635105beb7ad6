// A process that the daemon starts, and that does not outlive it.
#pragma once

#include <sys/types.h>

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"

namespace hetd::daemon {

// It leads a session of its own, so it has no terminal, and signals reach all that it has started.
// Any thread may signal it, and one reaps it.
class Child {
 public:
  // `descriptors` become its 0, 1 and so on, and it has no other.
  static absl::StatusOr<std::unique_ptr<Child>> Start(std::vector<std::string> arguments,
                                                      const std::vector<int>& descriptors,
                                                      const std::string& folder);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { Reap(); }

  pid_t pid() const { return pid_; }
  void Signal(int number);
  // Kills whatever is left, and returns how it ended, as waitpid says it.
  int Reap();

  // "exited with status 1", or "was killed by SIGSEGV".
  static std::string Describe(int ending);

 private:
  explicit Child(pid_t pid) : pid_(pid) {}

  const pid_t pid_;
  std::array<Descriptor, 2> tether_;
  std::mutex mutex_;
  bool is_reaped_ = false;  // After which the pid may be another process's.
  int ending_ = 0;
};

}  // namespace hetd::daemon
