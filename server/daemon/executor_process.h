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
  ~ExecutorProcess() override { Reap(); }

  const internal::Ready& ready() const { return ready_; }
  // Whether it has ended, or said something. For one that should have done neither.
  bool HasStirred() const;

  pid_t pid() const override { return pid_; }
  void Send(const internal::ToExecutor& message, int passed) override;
  absl::Status Read(internal::FromExecutor& message) override { return reader_.Read(message); }
  void SetStopped(bool is_stopped) override;
  void Kill() override;
  std::string Reap() override;

 private:
  ExecutorProcess(pid_t pid, Descriptor socket);

  const pid_t pid_;
  const Descriptor socket_;
  std::array<Descriptor, 2> tether_;
  link::MessageReader reader_;
  internal::Ready ready_;
  std::mutex send_mutex_;
  std::mutex kill_mutex_;
  bool reaped_ = false;  // After which the pid may be another process's.
};

}  // namespace hetd::daemon
