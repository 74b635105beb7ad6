// How one task uses all the leased workers of its device.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace hetd::scheduler {

class Team {
 public:
  using Body = absl::FunctionRef<void(int64_t first, int64_t end)>;

  // Calls `body` on ranges that together cover [0, chunks) once, from this thread and from any
  // workers that are free. The ranges depend on timing. If the run is cancelled it stops between
  // ranges and returns the cause. No call is in progress when it returns.
  virtual absl::Status Share(int64_t chunks, Body body) = 0;

 protected:
  ~Team() = default;
};

}  // namespace hetd::scheduler
