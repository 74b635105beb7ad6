// Running programs from tests and benchmarks.
#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/descriptor.h"

namespace hetd::test {

// Changes to this process's environment, by name. An empty value removes the variable.
using Environment = std::map<std::string, std::string>;

// The path of one of this build's programs, such as "het".
std::string ProgramPath(const std::string& name);

// A child process, whose output is kept in memory. It is killed
// on destruction, and also when the thread that spawned it ends, so a crashed test leaves none.
class Process {
 public:
  // argv[0] is a path, or a name on PATH. If it cannot be run, the exit code is 127. Standard error
  // goes to `error_fd` if one is given, and standard input is `input_fd` or else empty.
  static absl::StatusOr<std::unique_ptr<Process>> Spawn(const std::vector<std::string>& argv,
                                                        const Environment& environment = {},
                                                        int error_fd = -1, int input_fd = -1);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  // Does nothing once the process has been waited for.
  void Signal(int signal) const;

  // The exit code, or 128 plus the number of the signal that ended it. Both may be repeated.
  int Wait();
  std::optional<int> WaitFor(absl::Duration timeout);

  // What it has written so far.
  std::string out() const;
  std::string err() const;

 private:
  Process(pid_t pid, Descriptor out, Descriptor err);
  void Reap(int flags);

  pid_t pid_;
  Descriptor out_;
  Descriptor err_;
  std::optional<int> exit_code_;
};

struct ProgramResult {
  int exit_code = 0;
  std::string out;
  std::string err;
};

// Spawns a Process and waits for it.
ProgramResult RunProgram(const std::vector<std::string>& argv, const Environment& environment = {});

// A field such as "Pss:" of a file such as "smaps_rollup" under /proc/PID, in bytes.
double ProcessBytes(pid_t pid, const std::string& file, const std::string& field);

}  // namespace hetd::test
