#include "server/daemon/system.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace hetd::daemon {

namespace fs = std::filesystem;

// With no limit the files say "max", which is read as no number.
CgroupLimits LimitsOf(const fs::path& root, const fs::path& group) {
  CgroupLimits limits;
  for (fs::path level = group.relative_path();; level = level.parent_path()) {
    if (double quota = 0, period = 0; std::ifstream(root / level / "cpu.max") >> quota >> period) {
      limits.cores = std::min(limits.cores, static_cast<int>(std::ceil(quota / period)));
    }
    if (uint64_t bytes = 0; std::ifstream(root / level / "memory.max") >> bytes) {
      limits.memory_bytes = std::min(limits.memory_bytes, bytes);
    }
    if (level.empty()) return limits;
  }
}

CgroupLimits OwnCgroupLimits() {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::")) return LimitsOf("/sys/fs/cgroup", line.substr(3));
  }
  return {};
}

double CpuSeconds(pid_t process) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0) return 0;
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

std::map<pid_t, double> CpuSecondsOfOffspring() {
  // In /proc/PID/stat after the name, which may hold any byte: the group; the user and system time;
  // and those of the children that it has waited for.
  constexpr size_t kGroup = 2, kOwn = 11, kOfChildren = 13, kEnd = 15;
  const auto tick = 1.0 / static_cast<double>(sysconf(_SC_CLK_TCK));
  std::map<pid_t, double> seconds;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    pid_t process = 0, group = 0;
    std::string stat;
    if (!absl::SimpleAtoi(entry->path().filename().string(), &process)) continue;
    std::getline(std::ifstream(entry->path() / "stat"), stat, '\0');
    const std::vector<std::string> fields =
        absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
    if (fields.size() < kEnd || !absl::SimpleAtoi(fields[kGroup], &group)) continue;
    for (size_t i = process == group ? kOfChildren : kOwn; i < kEnd; ++i) {
      if (double ticks = 0; absl::SimpleAtod(fields[i], &ticks)) seconds[group] += ticks * tick;
    }
  }
  return seconds;
}

bool IsOffspring(pid_t process) {
  const pid_t leader = process > 0 ? getsid(process) : -1;
  siginfo_t ignored{};
  return leader > 0 && waitid(P_PID, leader, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace hetd::daemon
