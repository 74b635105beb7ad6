// What Linux says of the daemon's own limits, and of its executors' use.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>

namespace hetd::daemon {

struct CgroupLimits {
  int cores = std::numeric_limits<int>::max();  // The quota of CPU time, rounded up.
  uint64_t memory_bytes = std::numeric_limits<uint64_t>::max();
};

// The tightest of a version 2 cgroup and those above it, up to `root`.
CgroupLimits LimitsOf(const std::filesystem::path& root, const std::filesystem::path& group);
CgroupLimits OwnCgroupLimits();

// Of all the process's threads, or 0 if it has gone.
double CpuSeconds(pid_t process);

// Whether the process is in a session that a child of this one leads, as every executor does.
bool IsOffspring(pid_t process);

// By process group, the CPU seconds of all that its leader has started. It reads all of /proc.
std::map<pid_t, double> CpuSecondsOfOffspring();

}  // namespace hetd::daemon
