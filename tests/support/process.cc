#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <csignal>
#include <fstream>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/support/files.h"

namespace hetd::test {
namespace {

constexpr int kCannotRun = 127;

std::vector<std::string> Assignments(const Environment& changes) {
  std::vector<std::string> assignments;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string assignment = *entry;
    if (!changes.contains(assignment.substr(0, assignment.find('=')))) {
      assignments.push_back(assignment);
    }
  }
  for (const auto& [name, value] : changes) {
    if (!value.empty()) assignments.push_back(absl::StrCat(name, "=", value));
  }
  return assignments;
}

std::vector<char*> NullTerminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Appending keeps the writes of a whole process tree from landing on each other.
Descriptor Capture() {
  Descriptor file(memfd_create("output", MFD_CLOEXEC));
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string Captured(const Descriptor& file) {
  return ReadFile(absl::StrCat("/proc/self/fd/", file.get()));
}

}  // namespace

std::string ProgramPath(const std::string& name) { return BuildDirectory() / "bin" / name; }

absl::StatusOr<std::unique_ptr<Process>> Process::Spawn(const std::vector<std::string>& argv,
                                                        const Environment& environment,
                                                        int error_fd, int input_fd) {
  const std::vector<std::string> assignments = Assignments(environment);
  const std::vector<char*> arguments = NullTerminated(argv);
  const std::vector<char*> variables = NullTerminated(assignments);
  const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  Descriptor out = Capture();
  Descriptor err = Capture();
  if (!nothing.valid() || !out.valid() || !err.valid()) {
    return absl::ErrnoToStatus(errno, "cannot capture a program's output");
  }

  // Unlike fork, _Fork runs no handlers, with which gRPC and OpenBLAS would stop their threads.
  const pid_t pid = _Fork();
  if (pid < 0) return absl::ErrnoToStatus(errno, "cannot start " + argv[0]);
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // A shell starts its background jobs with SIGINT ignored, and they would pass that on.
    signal(SIGINT, SIG_DFL);
    dup2(input_fd >= 0 ? input_fd : nothing.get(), STDIN_FILENO);
    dup2(out.get(), STDOUT_FILENO);
    dup2(error_fd >= 0 ? error_fd : err.get(), STDERR_FILENO);
    execvpe(arguments[0], arguments.data(), variables.data());
    _exit(kCannotRun);
  }
  return absl::WrapUnique(new Process(pid, std::move(out), std::move(err)));
}

Process::Process(pid_t pid, Descriptor out, Descriptor err)
    : pid_(pid), out_(std::move(out)), err_(std::move(err)) {}

Process::~Process() {
  Signal(SIGKILL);
  Wait();
}

void Process::Signal(int signal) const {
  if (!exit_code_) kill(pid_, signal);
}

void Process::Reap(int flags) {
  if (exit_code_) return;
  int status = 0;
  const pid_t reaped = waitpid(pid_, &status, flags);
  if (reaped == pid_) {
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  } else if (reaped < 0 && errno != EINTR) {
    exit_code_ = kCannotRun;
  }
}

int Process::Wait() {
  while (!exit_code_) Reap(0);
  return *exit_code_;
}

std::optional<int> Process::WaitFor(absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  for (Reap(WNOHANG); !exit_code_ && absl::Now() < deadline; Reap(WNOHANG)) {
    absl::SleepFor(absl::Milliseconds(2));
  }
  return exit_code_;
}

std::string Process::out() const { return Captured(out_); }
std::string Process::err() const { return Captured(err_); }

ProgramResult RunProgram(const std::vector<std::string>& argv, const Environment& environment) {
  const auto process = Process::Spawn(argv, environment);
  if (!process.ok()) return {kCannotRun, "", process.status().ToString()};
  const int exit_code = (*process)->Wait();
  return {exit_code, (*process)->out(), (*process)->err()};
}

double ProcessBytes(pid_t pid, const std::string& file, const std::string& field) {
  std::ifstream text(absl::StrCat("/proc/", pid, "/", file));
  for (std::string word; text >> word;) {
    if (double kibibytes = 0; word == field && text >> kibibytes) return kibibytes * 1024;
  }
  return std::nan("");
}

}  // namespace hetd::test
