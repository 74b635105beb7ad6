// Starts executors, each with its user's cache folder, a temporary folder and a cgroup of its own.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "server/daemon/config/config.h"
#include "server/daemon/processes/executor_process.h"

namespace hetd::daemon {

// Thread-safe. It must outlive the executors.
class Launcher {
 public:
  // Deletes the temporary folders that a dead daemon has left. It must come before this process has
  // any child.
  explicit Launcher(const Config& config);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher();

  const Config& config() const { return config_; }
  // Empty if none is delegated to the daemon.
  const std::filesystem::path& cgroup_tree() const { return cgroup_tree_; }
  const std::filesystem::path& temporary_root() const { return temporary_root_; }
  std::filesystem::path CacheOf(const std::string& owner) const;

  // `owner` is a uid, or "probe". `launch` gets its folders and the daemon's settings here.
  absl::StatusOr<std::unique_ptr<ExecutorProcess>> Start(const std::string& owner,
                                                         internal::Launch launch) const;

 private:
  const Config config_;
  std::filesystem::path cgroup_tree_;
  std::filesystem::path temporary_root_;
  Descriptor claim_;  // A lock on that.
  mutable std::atomic<uint64_t> started_ = 0;
};

}  // namespace hetd::daemon
