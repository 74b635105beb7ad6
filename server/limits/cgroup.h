// A cgroup for each process that the daemon starts, where Linux has delegated a tree to it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace hetd::limits {

inline constexpr char kCgroupMounts[] = "/sys/fs/cgroup";

// What a group of either version holds, less the caches of files, which Linux can drop.
int64_t UnreclaimableMemory(const std::filesystem::path& group);

// Takes over the process's own version 2 group, if it may write to that and shares it with no
// other program. The process moves to a leaf. Returns the group, or else the reason.
absl::StatusOr<std::filesystem::path> ClaimCgroupTree();

// Thread-safe. Destroying it kills what is left inside.
class Cgroup {
 public:
  // A new group under `tree`, with the process in it.
  static absl::StatusOr<std::unique_ptr<Cgroup>> Create(const std::filesystem::path& tree,
                                                        pid_t process);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  // Past the first, Linux kills the whole group. Past the second, it refuses forks and threads.
  void Limit(int64_t memory_bytes, int64_t threads) const;

  std::vector<pid_t> Processes() const;
  int64_t MemoryBytes() const { return UnreclaimableMemory(path_); }
  bool WasKilledForMemory() const;
  // Its own, and not that of the node or of a group above.
  bool HasMetMemoryLimit() const;

 private:
  explicit Cgroup(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path path_;
};

}  // namespace hetd::limits
