#include "server/limits/node_limits.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "server/limits/cgroup.h"
#include "server/limits/kernel_files.h"

namespace hetd::limits {
namespace {

namespace fs = std::filesystem;

int64_t PhysicalMemory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

int64_t MaxThreadsOfUser() {
  int64_t most = std::numeric_limits<int32_t>::max();
  for (const char* file : {"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"})
    most = std::min(most, NumberIn(file).value_or(most));
  if (rlimit limit{}; getuid() != 0 && getrlimit(RLIMIT_NPROC, &limit) == 0)
    most = static_cast<int64_t>(std::min<rlim_t>(most, limit.rlim_cur));
  return most;
}

int64_t MemoryLimitOf(const fs::path& group) {
  if (const auto bytes = NumberIn(group / "memory.max")) return *bytes;
  return NumberIn(group / "memory.limit_in_bytes").value_or(std::numeric_limits<int64_t>::max());
}

}  // namespace

NodeLimits::NodeLimits()
    : NodeLimits(ReadSmallFile("/proc/self/cgroup").value_or(""), kCgroupMounts) {}

// A line is "ID:CONTROLLERS:PATH". Version 2 names no controller, and version 1 mounts each
// hierarchy under the names of its own. In a container the mount may be the group itself, and then
// only the top level exists.
NodeLimits::NodeLimits(const std::string& membership, const fs::path& mounts)
    : cores_(std::numeric_limits<int>::max()),
      memory_bytes_(PhysicalMemory()),
      threads_(MaxThreadsOfUser()) {
  for (const absl::string_view line : absl::StrSplit(membership, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    for (fs::path level = fs::path(fields[2]).relative_path();; level = level.parent_path()) {
      AddLevel(mounts / fields[1] / level);
      if (level.empty()) break;
    }
  }
}

void NodeLimits::AddLevel(const fs::path& group) {
  double quota = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    quota = static_cast<double>(NumberIn(group / "cpu.cfs_quota_us").value_or(0));
    period = static_cast<double>(NumberIn(group / "cpu.cfs_period_us").value_or(0));
  }
  if (quota > 0 && period > 0)
    cores_ = std::min(cores_, static_cast<int>(std::ceil(quota / period)));
  threads_ = std::min(threads_, NumberIn(group / "pids.max").value_or(threads_));
  if (const int64_t bytes = MemoryLimitOf(group); bytes < PhysicalMemory()) {
    memory_bytes_ = std::min(memory_bytes_, bytes);
    memory_groups_.push_back(group);
  }
}

Supply NodeLimits::Memory() const {
  const Table machine("/proc/meminfo");
  int64_t free = machine["MemTotal"] > 0 ? machine["MemAvailable"] : memory_bytes_;
  for (const fs::path& group : memory_groups_)
    free = std::min(free, MemoryLimitOf(group) - UnreclaimableMemory(group));
  return {free, memory_bytes_};
}

}  // namespace hetd::limits
