// How one task uses all the leased workers of its device.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace hetd::scheduler {

class Lease;

class Team {
 public:
  using Body = absl::FunctionRef<void(int64_t first, int64_t end)>;

  // Calls `body` on ranges that together cover [0, chunks) once, from this thread and from any
  // workers that are free. The ranges and their order depend on timing. If the run is cancelled it
  // stops between ranges and returns the cause. No call is in progress when it returns.
  //
  // Chunks are taken to run through the task's largest tile in order, and each NUMA node begins
  // with those whose pages it has.
  virtual absl::Status Share(int64_t chunks, Body body) = 0;

  // Share, for a task on the critical path: other workers join it before they take their next ready
  // task. Chunks are claimed one at a time in ascending order, and the caller takes chunk 0. Nobody
  // need come, so no chunk may wait for a later one.
  virtual absl::Status Recruit(int64_t chunks, Body body) = 0;

  // Whether the job still holds the calling thread's core, and the run has not been cancelled. It
  // only reads, so a chunk that spins can poll it, and should return when it is false.
  virtual bool MayContinue() const = 0;
  // The device's workers, leased or not.
  virtual int size() const = 0;
  // The job's, to charge memory to. Null if there is no limit.
  virtual const Lease* lease() const { return nullptr; }
  // Whether its helpers are already spinning for this task, so that even a short loop is worth
  // sharing.
  virtual bool is_standing_by() const { return false; }

 protected:
  ~Team() = default;
};

}  // namespace hetd::scheduler
