// One attempt at a stored job: a sandboxed het in the job's work folder, held to the job's lease
// and quotas.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "hetd/v1/staged.pb.h"
#include "server/daemon/arbiter/arbiter.h"
#include "server/daemon/processes/launcher.h"
#include "server/daemon/processes/monitor.h"
#include "server/daemon/stored/stored_outputs.h"

namespace hetd::daemon {

// The daemon's ends of a command's two connections, which are non-blocking, and whose they are.
struct StagedClient {
  StoredJobRef job;
  Descriptor calls, descriptors;
};

// What stored jobs run on. All of it must outlive them.
struct StoredJobHost {
  store::Store& store;
  Accounts& accounts;
  Arbiter& arbiter;
  Monitor& monitor;
  const Launcher& launcher;
  std::function<void(StagedClient)> serve;
};

// One thread calls Run, and any may call the rest.
class Attempt {
 public:
  // Each is more urgent than the one before.
  enum class StopRequest : uint8_t {
    kNone,
    kSuspend,  // Write a checkpoint and end, if it is a command that can.
    kCancel,   // The same, but end soon in any case.
    kKill
  };

  struct Result {
    v1::StoredJob outcome;  // Its outputs are not listed yet.
    // What the daemon knows to be the cause of a failure, as limits::IsShortage can tell.
    absl::Status cause;
    // If its outputs did not fit: the most room that is known to be too little, as `now`.
    std::optional<store::Store::Room> disk_room;
  };

  // The host and the record must outlive it.
  Attempt(const StoredJobHost& host, const store::Record& record,
          std::shared_ptr<JobAccount> account)
      : host_(host), record_(record), account_(std::move(account)), outputs_(host.store, record) {}

  Result Run(const std::atomic<StopRequest>& stop_request);

  bool can_suspend() const { return can_suspend_.load(); }
  // Adds its use and its progress to those of its job on the node, if it has one.
  void Describe(v1::JobStatus& status) const;

 private:
  struct Command;

  absl::Status Start(Command& command);
  absl::Status Follow(Command& command, const std::atomic<StopRequest>& stop_request);
  absl::Status CheckOutputs(Command& command);
  void TakeProgress(const Descriptor& control);
  void End(const absl::Status& cause);

  const StoredJobHost& host_;
  const store::Record& record_;
  const std::shared_ptr<JobAccount> account_;
  const StoredOutputs outputs_;
  std::atomic<bool> can_suspend_ = false;

  mutable std::mutex mutex_;
  absl::Status end_;
  v1::StagedProgress progress_;
  double cpu_seconds_ = 0;
};

}  // namespace hetd::daemon
