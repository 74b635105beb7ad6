#include "kernels/jit/host_compiler.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/descriptor.h"
#include "base/overrun.h"
#include "base/status_macros.h"
#include "kernels/jit/memory_file.h"

namespace hetd::jit {
namespace {

// C++14's <math.h> compiles in a third of the time of C++17's. Nothing here reorders arithmetic.
// The program is read from standard input.
constexpr char kOptions[] =
    "-x c++ - -std=gnu++14 -O3 -march=native -fno-math-errno -fno-trapping-math -fno-exceptions "
    "-Wno-narrowing -Werror=return-type -pipe -fPIC -shared -s -Wl,-z,defs -o";

constexpr size_t kLongestLog = 16 << 10;
constexpr uintmax_t kRoomToCompile = 256 << 10;

// A cache may lie on a disk that nodes with other processors share.
std::string ProcessorIdentity() {
  std::string identity;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    for (const char* key : {"model", "flags", "CPU ", "Features", "isa"}) {
      if (line.starts_with(key)) identity += line;
    }
  }
  return identity;
}

absl::StatusOr<int> RunToEnd(std::vector<std::string> arguments, int input, int log) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start " + arguments[0]);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  return status;
}

}  // namespace

absl::StatusOr<HostCompiler> HostCompiler::Find(DiskCache cache) {
  const char* path = std::getenv("PATH");
  const std::string folders = absl::StrCat(path != nullptr ? path : "", ":/usr/bin");
  for (const absl::string_view folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) {
    const std::string program = absl::StrCat(folder, "/c++");
    // Unlike access(), opening it asks the sandbox.
    const Descriptor file(open(program.c_str(), O_RDONLY | O_CLOEXEC));
    if (struct stat info{}; file.valid() && fstat(file.get(), &info) == 0) {
      return HostCompiler(program,
                          absl::StrCat(program, " ", info.st_size, " ", info.st_mtime, kOptions,
                                       ProcessorIdentity()),
                          std::move(cache));
    }
  }
  return absl::NotFoundError("the node has no C++ compiler named c++ (Debian: g++)");
}

absl::StatusOr<std::string> HostCompiler::Compile(absl::string_view code) const {
  return cache_.Get({identity_, code}, [&] {
    return RetryThroughOverrun(
        std::chrono::milliseconds(100), [&] { return Run(code); },
        [](const auto& library) { return absl::IsResourceExhausted(library.status()); });
  });
}

absl::StatusOr<std::string> HostCompiler::Run(absl::string_view code) const {
  HETD_ASSIGN_OR_RETURN(const MemoryFile input, MemoryFile::Create(code));
  HETD_ASSIGN_OR_RETURN(const MemoryFile log, MemoryFile::Create(""));
  // Linkers replace their output, so that has to be a real file.
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error)
    return absl::ResourceExhaustedError(
        "the job has no temporary folder to compile in; the node's disk may be full");
  const std::filesystem::path output = folder / absl::StrCat("hetd-kernel-", gettid(), ".so");
  std::vector<std::string> arguments = absl::StrSplit(kOptions, ' ');
  arguments.insert(arguments.begin(), program_);
  arguments.push_back(output);
  HETD_ASSIGN_OR_RETURN(const int status, RunToEnd(std::move(arguments), input.fd(), log.fd()));
  std::string library = ReadWholeFile(output);
  std::filesystem::remove(output, error);
  if (status == 0) return library;

  const std::string said = ReadWholeFile(log.path()).substr(0, kLongestLog);
  // The room may have come back since.
  if (absl::StrContains(said, strerrordesc_np(ENOSPC)) ||
      std::filesystem::space(folder, error).available < kRoomToCompile) {
    return absl::ResourceExhaustedError("the node's disk is full, so the compiler cannot work");
  }
  return absl::InvalidArgumentError(
      absl::StrCat("it does not compile:\n", absl::StripAsciiWhitespace(said)));
}

}  // namespace hetd::jit
