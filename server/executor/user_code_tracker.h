// The job's own code that is running now: what is to blame if the executor crashes or hangs.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/runtime/watcher.h"
#include "server/executor/outbox.h"
#include "server/link/pages.h"

namespace hetd::executor {

// Thread-safe. It keeps the names on the demand page, where the daemon finds them after a crash.
class UserCodeTracker final : public scheduler::Watcher {
 public:
  UserCodeTracker(link::DemandPage& page, Outbox& outbox) : page_(page), outbox_(outbox) {}

  // `name` must live until it is removed.
  void Add(scheduler::RunId run, const std::string& name);
  void Remove(scheduler::RunId run, const std::string& name);

  // The names of what the run has running, for a message. Empty if there is nothing.
  std::string Of(scheduler::RunId run);

  void Started(scheduler::RunId run, const scheduler::Kernel& kernel) override {
    Add(run, kernel.name);
  }
  // A kernel that costs the job a device ends the job, as it would by crashing on the CPU.
  void Ended(scheduler::RunId run, const scheduler::Kernel& kernel,
             const absl::Status& outcome) override;

 private:
  // One for all the workers that run the same code, so that a task's cost does not grow with them.
  struct Entry {
    scheduler::RunId run;
    const std::string* name;
    int count = 1;
  };

  std::vector<Entry>::iterator Find(scheduler::RunId run, const std::string& name);
  std::string Names(std::optional<scheduler::RunId> run) const;
  void Publish();

  link::DemandPage& page_;
  Outbox& outbox_;
  std::mutex mutex_;
  std::vector<Entry> running_;
};

}  // namespace hetd::executor
