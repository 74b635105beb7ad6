// Why a task did not give its result. One value is shared by all that depends on it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"

namespace hetd::scheduler {

// Chosen by whoever submits the run, and not used twice.
using RunId = uint64_t;

struct Failure {
  absl::Status status;  // Its message names the task, the kernel and the device.
  RunId run = 0;
  int64_t task = 0;    // Its place in the run.
  std::string kernel;  // Empty if no task is to blame, as for a cancellation.
  std::string device;
  uint64_t serial = 0;  // Its place in the whole program.
};

using FailurePtr = std::shared_ptr<const Failure>;

// Keeps whichever comes first in program order, so that the cause does not depend on timing.
inline void KeepFirst(FailurePtr& kept, const FailurePtr& other) {
  if (other != nullptr && (kept == nullptr || other->serial < kept->serial)) kept = other;
}

}  // namespace hetd::scheduler
