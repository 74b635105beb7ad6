// A running hetd-executor, seen from the daemon.
#pragma once

#include <sys/types.h>

#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "hetd/internal/executor.pb.h"
#include "server/daemon/child.h"
#include "server/daemon/executor_link.h"
#include "server/link/channel.h"

namespace hetd::daemon {

class ExecutorProcess final : public ExecutorLink {
 public:
  // Returns once the executor has entered its sandbox and found its devices. It is Aborted if
  // the executor crashed or hung first.
  static absl::StatusOr<std::unique_ptr<ExecutorProcess>> Start(const std::string& program,
                                                                const internal::Launch& launch);
  ExecutorProcess(const ExecutorProcess&) = delete;
  ExecutorProcess& operator=(const ExecutorProcess&) = delete;

  const internal::Ready& ready() const { return ready_; }
  // Whether it has ended, or said something. For one that should have done neither.
  bool HasStirred() const;

  pid_t pid() const override { return child_->pid(); }
  void Send(const internal::ToExecutor& message, int passed) override;
  absl::Status Read(internal::FromExecutor& message) override { return reader_.Read(message); }
  void SetStopped(bool is_stopped) override;
  void Kill() override;
  std::string Reap() override;

 private:
  ExecutorProcess(std::unique_ptr<Child> child, Descriptor socket);

  const Descriptor socket_;
  const std::unique_ptr<Child> child_;
  link::MessageReader reader_;
  internal::Ready ready_;
  std::mutex send_mutex_;
};

}  // namespace hetd::daemon
