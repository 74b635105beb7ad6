// What Linux allows this process and its children: the machine, its cgroups and its rlimits.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "server/limits/reserve.h"

namespace hetd::limits {

// Thread-safe. It reads both versions of cgroups, and all the levels above the process's own.
class NodeLimits {
 public:
  // This process's.
  NodeLimits();
  // `membership` is the text of /proc/PID/cgroup, and `mounts` stands for /sys/fs/cgroup.
  NodeLimits(const std::string& membership, const std::filesystem::path& mounts);

  int cores() const { return cores_; }  // The quota of CPU time, rounded up.
  int64_t memory_bytes() const { return memory_bytes_; }
  int64_t threads() const { return threads_; }  // With processes.

  // What could be taken now before Linux would have to kill a process.
  Supply Memory() const;

 private:
  void AddLevel(const std::filesystem::path& group);

  int cores_;
  int64_t memory_bytes_;
  int64_t threads_;
  std::vector<std::filesystem::path> memory_groups_;  // Those whose limit is below the machine's.
};

}  // namespace hetd::limits
