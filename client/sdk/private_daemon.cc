#include "client/sdk/private_daemon.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "client/sdk/slurm.h"

namespace hetd::internal {
namespace {

namespace fs = std::filesystem;

constexpr char kSlurmPrefix[] = "slurm-";

// Empty unless the variable names a folder of this user's: after `su`, it may be another's.
fs::path OwnFolderFrom(const char* variable) {
  const char* path = std::getenv(variable);
  struct stat info{};
  const bool is_own =
      path != nullptr && *path == '/' && stat(path, &info) == 0 && info.st_uid == geteuid();
  return is_own ? path : "";
}

absl::StatusOr<fs::path> RuntimeFolder() {
  const fs::path base = OwnFolderFrom("XDG_RUNTIME_DIR");
  fs::path folder = base.empty() ? fs::path(absl::StrCat("/tmp/hetd-", geteuid())) : base / "hetd";
  struct stat info{};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      lstat(folder.c_str(), &info) != 0) {
    return absl::ErrnoToStatus(errno, folder.string());
  }
  // Whoever else could enter it could pose as the daemon, or use this one.
  if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() ||
      (info.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return absl::PermissionDeniedError(
        absl::StrCat(folder.string(), " is not a folder that only this user can enter"));
  }
  return folder;
}

fs::path StateFolder(const fs::path& runtime) {
  if (const char* state = std::getenv("XDG_STATE_HOME"); state != nullptr && *state == '/') {
    return fs::path(state) / "hetd";
  }
  const fs::path home = OwnFolderFrom("HOME");
  return home.empty() ? runtime / "state" : home / ".local/state/hetd";
}

// Returns when the daemon is ready, or has failed and said why in `log`.
absl::Status Launch(const fs::path& socket, const fs::path& state, const fs::path& log,
                    const std::optional<SlurmStep>& slurm) {
  const char* idle = std::getenv("HETD_IDLE_EXIT");
  // Nothing else would end a daemon whose Slurm job cannot be watched.
  if (idle == nullptr || (slurm && slurm->leader == 0 && std::string_view(idle) == "0"))
    idle = "60";
  std::vector<std::string> arguments = {
      FindProgram("hetd"), "--socket",    socket, "--state",   state,
      "--detach",          "--idle-exit", idle,   "--reserve", "0"};
  if (slurm && slurm->leader != 0)
    arguments.insert(arguments.end(), {"--exit-with", absl::StrCat(slurm->leader)});
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!absl::StartsWith(*entry, "LD_PRELOAD=")) environment.push_back(*entry);
  }
  environment.push_back(nullptr);

  // It must hold nothing of the client's: a pipe that it kept open would hang the client's reader.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawn_file_actions_addchdir_np(&actions, "/");
  pid_t pid = 0;
  int error = 0;
  // It inherits the cores of the thread that starts it.
  std::thread([&] {
    if (slurm && slurm->cpus) sched_setaffinity(0, sizeof(cpu_set_t), &*slurm->cpus);
    error = posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environment.data());
  }).join();
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return absl::UnavailableError(absl::StrCat("no address is configured, and ", argv[0],
                                               " cannot be started: ", strerrordesc_np(error)));
  }
  TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
  return absl::OkStatus();
}

bool IsServed(const fs::path& folder) {
  return ConnectToUnixSocket(folder / "socket", SOCK_STREAM).ok();
}

// Slurm kills a job's daemon before that can tidy up.
void RemoveOldSlurmFolders(const fs::path& runtime) {
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code error, ignored;
  for (fs::directory_iterator entry(runtime, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename().native().starts_with(kSlurmPrefix) &&
        entry->last_write_time(ignored) < long_ago && !IsServed(entry->path())) {
      fs::remove_all(entry->path(), ignored);
    }
  }
}

// A step that has no daemon yet shares that of its job's script, if that is running. One that a
// step has started ends with the step, so no other step may come to depend on it.
fs::path FolderFor(const fs::path& runtime, const SlurmStep& slurm) {
  fs::path folder = runtime / absl::StrCat(kSlurmPrefix, slurm.job);
  if (!slurm.step.empty()) {
    const fs::path own = folder.string() + "." + slurm.step;
    if (IsServed(own) || !IsServed(folder)) folder = own;
  }
  if (mkdir(folder.c_str(), S_IRWXU) == 0) RemoveOldSlurmFolders(runtime);
  return folder;
}

}  // namespace

std::string FindProgram(const std::string& name) {
  std::error_code ignored;
  std::vector<fs::path> folders = {fs::read_symlink("/proc/self/exe", ignored).parent_path()};
  if (Dl_info self{}; dladdr(reinterpret_cast<void*>(&FindProgram), &self) != 0) {
    const fs::path library = self.dli_fname;
    if (library.filename().string().starts_with("libhetd.")) {
      folders.push_back(library.parent_path() / HETD_LIB_TO_BIN);
    } else if (library.filename().string().starts_with("_native.")) {
      // A wheel's own programs, and not those that the interpreter happens to lie beside.
      folders.insert(folders.begin(), library.parent_path() / "bin");
    }
  }
  for (const fs::path& folder : folders) {
    if (fs::is_regular_file(folder / name, ignored)) return fs::absolute(folder / name, ignored);
  }
  return name;
}

absl::StatusOr<PrivateDaemon> ConnectToPrivateDaemon(bool may_start) {
  HETD_ASSIGN_OR_RETURN(const fs::path runtime, RuntimeFolder());
  const std::optional<SlurmStep> slurm = SlurmStep::OfThisProcess();
  const fs::path folder = slurm ? FolderFor(runtime, *slurm) : runtime;
  const fs::path path = folder / "socket";
  const fs::path log = folder / "log";

  // Clients that start together take turns, so that the later ones find the first one's daemon.
  const Descriptor turn(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  TEMP_FAILURE_RETRY(flock(turn.get(), LOCK_EX));
  auto socket = ConnectToUnixSocket(path, SOCK_STREAM);
  absl::Status launched;
  if (!socket.ok() && !may_start) {
    launched = absl::UnavailableError("no address is configured, and no private daemon is running");
  } else if (!socket.ok()) {
    launched = Launch(path, StateFolder(runtime), log, slurm);
    socket = ConnectToUnixSocket(path, SOCK_STREAM);
  }
  flock(turn.get(), LOCK_UN);  // A child forked meanwhile would otherwise keep it.
  if (socket.ok()) return PrivateDaemon{path, *std::move(socket)};
  HETD_RETURN_IF_ERROR(launched);

  const std::string said = ReadSmallFile(log).value_or("");
  return absl::UnavailableError(absl::StrCat("the private daemon did not start; its log says:\n",
                                             absl::StripAsciiWhitespace(said)));
}

}  // namespace hetd::internal
