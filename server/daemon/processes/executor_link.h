// A job's executor, as far as the job deals with it.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include "absl/status/status.h"
#include "hetd/internal/executor.pb.h"
#include "server/daemon/system/child.h"

namespace hetd::daemon {

// Any thread may Send and Kill. One thread may Read and Reap.
class ExecutorLink {
 public:
  static constexpr int kNoDescriptor = -1;

  virtual ~ExecutorLink() = default;

  virtual pid_t pid() const = 0;
  // Null for a double that has no process.
  virtual Child* process() { return nullptr; }
  virtual std::filesystem::path temporary_folder() const { return {}; }

  // If the executor has gone, the message is dropped, and the reader is the one to find out.
  virtual void Send(const internal::ToExecutor& message, int passed) = 0;
  virtual absl::Status Read(internal::FromExecutor& message) = 0;

  // Stops it with all that it has started, or lets them go on.
  virtual void SetStopped(bool is_stopped) = 0;
  // Kills it with all that it has started, and makes Read and Send return.
  virtual void Kill() = 0;
  // Kills it, waits, and deletes its temporary files.
  virtual Child::Ending Reap() = 0;
};

}  // namespace hetd::daemon
