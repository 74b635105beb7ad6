// A running hetd-executor, seen from the daemon.
#pragma once

#include <sys/types.h>

#include <array>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "hetd/internal/executor.pb.h"
#include "server/daemon/processes/executor_link.h"
#include "server/daemon/system/child.h"
#include "server/link/channel.h"

namespace hetd::daemon {

class ExecutorProcess final : public ExecutorLink {
 public:
  // Returns once the executor has entered its sandbox and found its devices. It is Aborted if
  // the executor crashed or hung first.
  static absl::StatusOr<std::unique_ptr<ExecutorProcess>> Start(
      const std::string& program, const internal::Launch& launch,
      const std::filesystem::path& cgroup_tree);
  ExecutorProcess(const ExecutorProcess&) = delete;
  ExecutorProcess& operator=(const ExecutorProcess&) = delete;
  ~ExecutorProcess() override { Reap(); }

  const internal::Ready& ready() const { return ready_; }
  // For one that has waited for a job: whether it has neither ended nor spoken, and still has the
  // folders that its sandbox lets it write.
  bool IsFit() const;

  pid_t pid() const override { return child_->pid(); }
  Child* process() override { return child_.get(); }
  std::filesystem::path temporary_folder() const override { return folders_[1].path; }
  void Send(const internal::ToExecutor& message, int passed) override;
  absl::Status Read(internal::FromExecutor& message) override { return reader_.Read(message); }
  void SetStopped(bool is_stopped) override;
  void Kill() override;
  Child::Ending Reap() override;

 private:
  struct Folder {
    explicit Folder(std::string named);
    bool IsStillThere() const;

    std::string path;
    ino_t inode;
  };

  ExecutorProcess(std::unique_ptr<Child> child, Descriptor socket, const internal::Launch& launch);

  const std::array<Folder, 2> folders_;  // Its cache, and its temporary folder.
  const Descriptor socket_;
  const std::unique_ptr<Child> child_;
  link::MessageReader reader_;
  internal::Ready ready_;
  std::mutex send_mutex_;
};

}  // namespace hetd::daemon
