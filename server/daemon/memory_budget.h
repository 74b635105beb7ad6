// Host memory for buffers: a job's, within its user's, within the node's.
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
    void operator()(MemoryBudget* budget) const;
  };
  // Gives the bytes back when destroyed.
  using Charge = std::unique_ptr<MemoryBudget, Refund>;

  // `name` is for messages. `parent` may be null, and must outlive it.
  MemoryBudget(const char* name, uint64_t limit, MemoryBudget* parent = nullptr)
      : name_(name), parent_(parent), limit_(limit) {}

  // OutOfRange for an amount that could never be granted. A double, since those overflow integers.
  absl::Status CheckPossible(double bytes) const;

  // ResourceExhausted if a limit, or what the node has free, does not allow it now.
  absl::StatusOr<Charge> Take(uint64_t bytes);

  // Moves a charge from its budget to that one's parent, which has counted it all along.
  static Charge HandUp(Charge charge);

  // What has been taken stays.
  void set_limit(uint64_t limit) { limit_ = limit; }
  uint64_t limit() const { return limit_.load(); }
  uint64_t used() const { return used_.load(); }

 private:
  absl::Status Add(uint64_t bytes);

  const char* const name_;
  MemoryBudget* const parent_;
  std::atomic<uint64_t> limit_;
  std::atomic<uint64_t> used_ = 0;
};

}  // namespace hetd::daemon
