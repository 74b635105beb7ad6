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
#include "server/link/channel.h"

namespace hetd::daemon {

// Any thread may Send and Kill. One thread may Read and Reap.
class ExecutorProcess {
 public:
  // Returns once the executor has entered its sandbox and found its devices. It is Aborted if
  // the executor crashed or hung first.
  static absl::StatusOr<std::unique_ptr<ExecutorProcess>> Start(const std::string& program,
                                                                const internal::Launch& launch);
  ExecutorProcess(const ExecutorProcess&) = delete;
  ExecutorProcess& operator=(const ExecutorProcess&) = delete;
  ~ExecutorProcess() { Reap(); }

  pid_t pid() const { return pid_; }
  const internal::Ready& ready() const { return ready_; }

  // If the executor has gone, the message is dropped, and the reader is the one to find out.
  void Send(const internal::ToExecutor& message, int passed = -1);
  absl::Status Read(internal::FromExecutor& message) { return reader_.Read(message); }

  // Stops it with all that it has started, or lets them go on.
  void SetStopped(bool is_stopped);
  // Whether it has ended, or said something. For one that should have done neither.
  bool HasStirred() const;

  // Kills it with all that it has started, and makes Read and Send return.
  void Kill();
  // Kills it and waits. Says how it ended, such as "was killed by SIGSEGV".
  std::string Reap();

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
