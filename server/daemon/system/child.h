// A process that the daemon starts, and that does not outlive it.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <bitset>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "server/limits/cgroup.h"
#include "server/limits/processes.h"

namespace hetd::daemon {

// It leads a session of its own, so it has no terminal, and signals reach all that it has started.
// Linux kills it first when memory runs out. Any thread may signal and measure it, and one reaps it
// once nobody measures it.
class Child {
 public:
  // `descriptors` become its 0, 1 and so on, and it has no other. It gets a cgroup under
  // `cgroup_tree`, unless that is empty.
  static absl::StatusOr<std::unique_ptr<Child>> Start(std::vector<std::string> arguments,
                                                      const std::vector<int>& descriptors,
                                                      const std::string& folder,
                                                      const std::filesystem::path& cgroup_tree);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { Reap(); }

  pid_t pid() const { return pid_; }
  void Signal(int number);
  // It runs while neither has it stopped.
  enum class Stopper : uint8_t { kArbiter, kMonitor };
  void SetStopped(Stopper stopper, bool is_stopped);

  // These are for all that it has started too. The first does nothing without a cgroup.
  void Limit(int64_t memory_bytes, int64_t threads);
  void LimitFileSize(int64_t bytes);
  int64_t file_size_limit() const { return max_file_bytes_.load(); }
  // As the functions in processes.h do.
  limits::ProcessUse CountThreads(const limits::ProcessGroups& groups) const;
  int64_t MeasureMemory(const limits::ProcessGroups& groups, int64_t mapped_bytes);
  limits::ProcessUse MeasureUnnamedFiles(const limits::ProcessGroups& groups);

  struct Ending {
    // The limit at which Linux has killed it.
    enum class Limit : uint8_t { kNone, kOwnMemory, kNodeMemory, kFileSize };

    bool is_success = false;
    std::string how;  // "exited with status 1", or "was killed by SIGSEGV".
    Limit limit = Limit::kNone;
    int64_t bytes =
        0;  // For kFileSize that size, and else the memory that it was last seen to have.
  };
  // Kills whatever is left, and says how it ended.
  Ending Reap();

 private:
  explicit Child(pid_t pid) : pid_(pid) {}

  std::vector<pid_t> Processes(const limits::ProcessGroups& groups) const;

  const pid_t pid_;
  std::unique_ptr<limits::Cgroup> cgroup_;  // Null if it has none, and once it is reaped.
  std::array<Descriptor, 2> tether_;
  std::atomic<int64_t> memory_seen_ = 0, max_file_bytes_ = 0;
  const int64_t kills_before_ = limits::OutOfMemoryKills();
  std::mutex mutex_;
  std::bitset<2> stopped_by_;
  bool is_reaped_ = false;  // After which the pid may be another process's.
  Ending ending_;
};

}  // namespace hetd::daemon
