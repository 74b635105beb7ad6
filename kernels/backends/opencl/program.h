// Portable source, compiled by an OpenCL driver behind prelude.cl.
#pragma once

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/backends/opencl/api.h"
#include "kernels/backends/opencl/driver_cache.h"
#include "kernels/jit/disk_cache.h"
#include "scheduler/device/device.h"

namespace hetd::opencl {

class Program final : public scheduler::Program {
 public:
  explicit Program(Owned<cl_program> handle) : handle_(std::move(handle)) {}

  cl_program handle() const { return handle_.get(); }

 private:
  Owned<cl_program> handle_;
};

// Thread-safe.
struct Compiler {
  // From a kept binary if there is one for this source, device and driver. An error in `source` is
  // InvalidArgument, with the compiler's log and the source's own lines.
  absl::StatusOr<std::unique_ptr<Program>> Build(cl_context context, cl_device_id device,
                                                 absl::string_view source) const;

  const Api& api;
  jit::DiskCache binaries;
  DriverCache driver_cache;
};

}  // namespace hetd::opencl
