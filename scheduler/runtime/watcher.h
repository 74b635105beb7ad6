// Whoever wants to know which of a user's kernels are running.
#pragma once

#include "absl/status/status.h"
#include "scheduler/graph/failure.h"
#include "scheduler/operation/kernel.h"

namespace hetd::scheduler {

// Called on the worker's thread, round each task of a kernel that `is_watched`.
class Watcher {
 public:
  virtual ~Watcher() = default;
  virtual void Started(RunId run, const Kernel& kernel) = 0;
  virtual void Ended(RunId run, const Kernel& kernel, const absl::Status& outcome) = 0;
};

}  // namespace hetd::scheduler
