// The host memory that all jobs' buffers may take together.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace hetd::daemon {

// Thread-safe.
class MemoryBudget {
 public:
  struct Refund {
    uint64_t bytes;
    void operator()(MemoryBudget* budget) const { budget->used_ -= bytes; }
  };
  // Gives the bytes back when destroyed.
  using Charge = std::unique_ptr<MemoryBudget, Refund>;

  explicit MemoryBudget(uint64_t limit) : limit_(limit) {}

  // OutOfRange for an amount that could never be granted. A double, since those overflow integers.
  absl::Status CheckPossible(double bytes) const;

  // ResourceExhausted if the limit, or what the node has free, does not allow it now.
  absl::StatusOr<Charge> Take(uint64_t bytes);

 private:
  const uint64_t limit_;
  std::atomic<uint64_t> used_ = 0;
};

}  // namespace hetd::daemon
