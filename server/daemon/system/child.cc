#include "server/daemon/system/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/daemon/system/log.h"

namespace hetd::daemon {
namespace {

absl::StatusOr<pid_t> Spawn(std::vector<std::string>& arguments,
                            const std::vector<int>& descriptors, const std::string& folder) {
  const int count = static_cast<int>(descriptors.size());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // By way of other numbers, so that none is overwritten before its turn.
  std::vector<int> spare;
  for (int number = count; std::ssize(spare) < count; ++number) {
    if (std::ranges::count(descriptors, number) == 0) spare.push_back(number);
  }
  for (int i = 0; i < count; ++i)
    posix_spawn_file_actions_adddup2(&actions, descriptors[i], spare[i]);
  for (int i = 0; i < count; ++i) posix_spawn_file_actions_adddup2(&actions, spare[i], i);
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
  const bool is_short = error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE;
  return absl::Status(
      is_short ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kUnavailable,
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

// The process could raise it again, which only the daemon's measurements would then catch.
void SetSoftLimit(pid_t process, decltype(RLIMIT_FSIZE) resource, rlim_t most) {
  rlimit limit{};
  if (prlimit(process, resource, nullptr, &limit) != 0) return;
  limit.rlim_cur = std::min(limit.rlim_max, most);
  prlimit(process, resource, &limit, nullptr);
}

std::string Describe(int status) {
  if (!WIFSIGNALED(status)) return absl::StrCat("exited with status ", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? absl::StrCat("was killed by SIG", name)
                         : absl::StrCat("was killed by signal ", WTERMSIG(status));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Child>> Child::Start(std::vector<std::string> arguments,
                                                    const std::vector<int>& descriptors,
                                                    const std::string& folder,
                                                    const std::filesystem::path& cgroup_tree) {
  constexpr rlim_t kMaxOpenFiles = 8192;
  HETD_ASSIGN_OR_RETURN(const pid_t pid, Spawn(arguments, descriptors, folder));
  std::unique_ptr<Child> child(new Child(pid));
  HETD_RETURN_IF_ERROR(Tether(pid, child->tether_));
  std::ofstream(absl::StrCat("/proc/", pid, "/oom_score_adj")) << 1000;
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_max > kMaxOpenFiles) {
    files = {kMaxOpenFiles, kMaxOpenFiles};
    prlimit(pid, RLIMIT_NOFILE, &files, nullptr);
  }
  if (cgroup_tree.empty()) return child;
  absl::StatusOr<std::unique_ptr<limits::Cgroup>> cgroup = limits::Cgroup::Create(cgroup_tree, pid);
  if (cgroup.ok()) {
    child->cgroup_ = *std::move(cgroup);
  } else {
    Log(Severity::kWarning, "a process gets no cgroup", {{"error", cgroup.status().message()}});
  }
  return child;
}

void Child::Limit(int64_t memory_bytes, int64_t threads) {
  if (cgroup_ != nullptr) cgroup_->Limit(memory_bytes, threads);
}

void Child::LimitFileSize(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  max_file_bytes_ = bytes;
  if (!is_reaped_) SetSoftLimit(pid_, RLIMIT_FSIZE, bytes);
}

std::vector<pid_t> Child::Processes(const limits::ProcessGroups& groups) const {
  return cgroup_ != nullptr ? cgroup_->Processes() : groups.MembersOf(pid_);
}

limits::ProcessUse Child::CountThreads(const limits::ProcessGroups& groups) const {
  limits::ProcessUse use;
  for (const pid_t process : Processes(groups)) use += limits::CountThreads(process);
  return use;
}

int64_t Child::MeasureMemory(const limits::ProcessGroups& groups, int64_t mapped_bytes) {
  // The buffers' pages are in the daemon's cgroup, since that made them.
  return memory_seen_ = cgroup_ != nullptr ? cgroup_->MemoryBytes()
                                           : limits::MemoryOf(Processes(groups), mapped_bytes);
}

limits::ProcessUse Child::MeasureUnnamedFiles(const limits::ProcessGroups& groups) {
  limits::ProcessUse use = limits::MeasureUnnamedFiles(Processes(groups));
  if (cgroup_ != nullptr) use.memory_bytes = 0;
  return use;
}

void Child::Signal(int number) {
  const std::lock_guard lock(mutex_);
  if (!is_reaped_) kill(-pid_, number);
}

void Child::SetStopped(Stopper stopper, bool is_stopped) {
  const std::lock_guard lock(mutex_);
  stopped_by_[static_cast<size_t>(stopper)] = is_stopped;
  if (!is_reaped_) kill(-pid_, stopped_by_.any() ? SIGSTOP : SIGCONT);
}

Child::Ending Child::Reap() {
  Signal(SIGKILL);
  if (const std::lock_guard lock(mutex_); std::exchange(is_reaped_, true)) return ending_;
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  ending_ = {.is_success = status == 0, .how = Describe(status), .bytes = memory_seen_};
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (signal == SIGXFSZ) {
    ending_.limit = Ending::Limit::kFileSize;
    ending_.bytes = max_file_bytes_;
  } else if (cgroup_ != nullptr && signal == SIGKILL && cgroup_->WasKilledForMemory()) {
    ending_.limit =
        cgroup_->HasMetMemoryLimit() ? Ending::Limit::kOwnMemory : Ending::Limit::kNodeMemory;
  } else if (cgroup_ == nullptr && signal == SIGKILL &&
             limits::OutOfMemoryKills() > kills_before_) {
    ending_.limit = Ending::Limit::kNodeMemory;
  }
  cgroup_ = nullptr;
  return ending_;
}

}  // namespace hetd::daemon
