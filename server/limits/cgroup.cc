#include "server/limits/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <iterator>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/descriptor.h"
#include "base/status_macros.h"
#include "server/limits/kernel_files.h"

namespace hetd::limits {
namespace {

namespace fs = std::filesystem;

absl::Status Set(const fs::path& file, const absl::AlphaNum& value) {
  const Descriptor opened(open(file.c_str(), O_WRONLY | O_CLOEXEC));
  if (opened.valid() && write(opened.get(), value.data(), value.size()) >= 0)
    return absl::OkStatus();
  return absl::ErrnoToStatus(errno, file.string());
}

template <typename Word>
std::vector<Word> WordsIn(const fs::path& path) {
  std::ifstream file(path);
  return {std::istream_iterator<Word>(file), {}};
}

absl::Status MakeGroup(const fs::path& group) {
  if (mkdir(group.c_str(), 0755) == 0 || errno == EEXIST) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, group.string());
}

}  // namespace

int64_t UnreclaimableMemory(const fs::path& group) {
  const Table stat(group / "memory.stat");
  if (const auto all = NumberIn(group / "memory.current"))
    return *all - (stat["file"] - stat["shmem"]) - stat["slab_reclaimable"];
  return stat["total_rss"] + stat["total_shmem"];
}

absl::StatusOr<fs::path> ClaimCgroupTree() {
  fs::path tree;
  std::ifstream membership("/proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    if (line.starts_with("0::")) tree = kCgroupMounts + line.substr(3);
  }
  const auto controllers = WordsIn<std::string>(tree / "cgroup.controllers");
  if (tree.empty() || std::ranges::count(controllers, "memory") == 0 ||
      std::ranges::count(controllers, "pids") == 0) {
    return absl::NotFoundError("no version 2 cgroup with memory and pids is delegated to it");
  }
  // As a container's first process, the daemon has a parent of its own that reaps orphans.
  const std::vector<pid_t> members = WordsIn<pid_t>(tree / "cgroup.procs");
  const auto is_own = [](pid_t pid) { return pid == getpid() || (pid == 1 && getppid() == 1); };
  if (!std::ranges::all_of(members, is_own) || !fs::exists(tree / "memory.max"))
    return absl::FailedPreconditionError("its cgroup holds other programs too");
  // A group that passes controllers down may hold no process itself.
  HETD_RETURN_IF_ERROR(MakeGroup(tree / "daemon"));
  for (const pid_t member : members)
    HETD_RETURN_IF_ERROR(Set(tree / "daemon/cgroup.procs", member));
  HETD_RETURN_IF_ERROR(Set(tree / "cgroup.subtree_control", "+memory +pids"));
  return tree;
}

absl::StatusOr<std::unique_ptr<Cgroup>> Cgroup::Create(const fs::path& tree, pid_t process) {
  const fs::path path = tree / absl::StrCat("job-", process);
  HETD_RETURN_IF_ERROR(MakeGroup(path));
  std::unique_ptr<Cgroup> group(new Cgroup(path));
  HETD_RETURN_IF_ERROR(Set(path / "memory.oom.group", 1));
  Set(path / "memory.swap.max", 0).IgnoreError();  // A kernel may have no swap.
  HETD_RETURN_IF_ERROR(Set(path / "cgroup.procs", process));
  return group;
}

Cgroup::~Cgroup() {
  constexpr int kAttempts = 1000;
  // A killed process leaves only once it has given back its memory.
  for (int i = 0; i < kAttempts && rmdir(path_.c_str()) != 0 && errno == EBUSY; ++i) {
    Set(path_ / "cgroup.kill", 1).IgnoreError();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

// Should these fail, the daemon's measurements still hold the job to its limits.
void Cgroup::Limit(int64_t memory_bytes, int64_t threads) const {
  constexpr int64_t kMaxPids = 4 << 20;
  Set(path_ / "memory.max", memory_bytes).IgnoreError();
  Set(path_ / "pids.max", std::min(threads, kMaxPids)).IgnoreError();
}

std::vector<pid_t> Cgroup::Processes() const { return WordsIn<pid_t>(path_ / "cgroup.procs"); }

bool Cgroup::WasKilledForMemory() const { return Table(path_ / "memory.events")["oom_kill"] > 0; }
bool Cgroup::HasMetMemoryLimit() const { return Table(path_ / "memory.events")["oom"] > 0; }

}  // namespace hetd::limits
