// Whether an OpenCL device is lost. No code of OpenCL's says so: after a kernel's fault or a reset,
// NVIDIA's driver gives CL_OUT_OF_RESOURCES, as for a want of memory, and others have their own.
#pragma once

#include <atomic>

#include "absl/status/status.h"
#include "kernels/backends/opencl/api.h"

namespace hetd::opencl {

// One for each device. Thread-safe.
class Health {
 public:
  // Aborted once the device is lost, which it then stays.
  absl::Status Check() const;

  // Takes the code that waiting for queued work gave. Any failure but a plain want of memory loses
  // the device.
  absl::Status OutcomeOfWork(cl_int code);

  void Lose(cl_int cause);

 private:
  std::atomic<cl_int> cause_ = CL_SUCCESS;  // The first.
};

}  // namespace hetd::opencl
