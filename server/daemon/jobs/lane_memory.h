// The memory of a job's lane. The daemon makes it and hands it out, and never reads it.
#pragma once

#include <mutex>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "server/daemon/accounts/accounts.h"

namespace hetd::daemon {

// Thread-safe.
class LaneMemory {
 public:
  static absl::StatusOr<Descriptor> Create();

  // `memory` is not valid for a job without a lane.
  explicit LaneMemory(Descriptor memory) : exists_(memory.valid()), memory_(std::move(memory)) {}

  bool exists() const { return exists_; }
  absl::StatusOr<Descriptor> Duplicate();

  // Wakes the client with the news that its job has ended. If it keeps the pages mapped, they count
  // against `user`.
  void Close(Account& user);

 private:
  const bool exists_;
  std::mutex mutex_;
  Descriptor memory_;
};

}  // namespace hetd::daemon
