// Finding the node's devices.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "hetd/internal/executor.pb.h"
#include "kernels/backends/backend.h"
#include "scheduler/device/device.h"

namespace hetd::executor {

// For a probe, what drivers cannot do from inside the sandbox. Call it before PathsOfBackends.
void PrepareDrivers(const internal::Launch& launch);

// What the back ends that `launch` will open need of the sandbox.
backends::BackendPaths PathsOfBackends(const internal::Launch& launch);

struct Discovery {
  backends::Devices devices;
  v1::Inventory inventory;
};

// Opens drivers, so call it inside the sandbox and while there is one thread.
//
// A probe lists each physical device once with its rates, and chooses its memory mode. A device
// keeps the number that its back end gave it, whichever others are left out. A job opens only the
// back ends that the probe's devices belong to, takes those devices and modes, and fails if one has
// changed.
absl::StatusOr<Discovery> Discover(const internal::Launch& launch,
                                   const std::vector<backends::Backend>& built);

}  // namespace hetd::executor
