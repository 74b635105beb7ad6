// The cores, accelerators and memory that a job may use right now.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace hetd::scheduler {

// Asked between any two tasks, from every worker, so an answer should cost an atomic load. After a
// lease grows, tell the runtime. A lease that shrinks takes effect by itself.
class Lease {
 public:
  virtual ~Lease() = default;
  // `worker` counts within the device: for the CPU, it is the core.
  virtual bool Holds(int device, int worker) const = 0;
  // Whether the job has its turns on the device, so that tasks may wait for it while it holds none.
  virtual bool Expects(int /*device*/) const { return false; }
  // A worker has woken, or is going to sleep. That is how the job states its demand.
  virtual void NoteAwake(int /*device*/, bool /*is_awake*/) const {}
  // The device has no room for this job's context. Returns true if the lease now leaves the device
  // out, and will grow again when it has. Otherwise the task that needed the device fails.
  virtual bool WaitForContext(int /*device*/) const { return false; }
  // Counts host memory that an algorithm is about to allocate, until the result is destroyed.
  // Refuses what the job's quota cannot hold.
  virtual absl::StatusOr<std::shared_ptr<void>> ChargeMemory(int64_t /*bytes*/) const {
    return nullptr;
  }
};

}  // namespace hetd::scheduler
