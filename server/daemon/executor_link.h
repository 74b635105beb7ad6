// A job's executor, as far as the job deals with it.
#pragma once

#include <sys/types.h>

#include <string>

#include "absl/status/status.h"
#include "hetd/internal/executor.pb.h"

namespace hetd::daemon {

// Any thread may Send and Kill. One thread may Read and Reap.
class ExecutorLink {
 public:
  static constexpr int kNoDescriptor = -1;

  virtual ~ExecutorLink() = default;

  virtual pid_t pid() const = 0;

  // If the executor has gone, the message is dropped, and the reader is the one to find out.
  virtual void Send(const internal::ToExecutor& message, int passed) = 0;
  virtual absl::Status Read(internal::FromExecutor& message) = 0;

  // Stops it with all that it has started, or lets them go on.
  virtual void SetStopped(bool is_stopped) = 0;
  // Kills it with all that it has started, and makes Read and Send return.
  virtual void Kill() = 0;
  // Kills it and waits. Says how it ended, such as "was killed by SIGSEGV".
  virtual std::string Reap() = 0;
};

}  // namespace hetd::daemon
